package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

const (
	storeName  = "mem"
	partitions = 4
)

const configuration = `topic_prefix: %s
partitions: %d
kafka:
  brokers: [%s]
  session_timeout: 3s
`

// The short write_timeout is how long a change from a backlog waits for its intent.
const tableConfiguration = `stores:
  mem:
    owner: agent
    write_timeout: 5s
    postgres:
      dsn: %s
      table: public.memories
      key: [id]
      content: [body]
`

// deployment is memvigil's processes, watching one table.
type deployment struct {
	t       *testing.T
	table   *table
	brokers []string
	prefix  string
	config  string
	// processes begins with the one that serves the API.
	processes []*process
}

// onBothLogs runs a test under "up" on the embedded log, and with three
// processes on Kafka. The table starts with that many rows.
func onBothLogs(t *testing.T, rows int, test func(*testing.T, *deployment)) {
	t.Run("embedded", func(t *testing.T) { test(t, deploy(t, newTable(t, rows), nil)) })
	t.Run("kafka", func(t *testing.T) { test(t, deploy(t, newTable(t, rows), testenv.Kafka(t))) })
}

// deploy starts "up", or with brokers the three roles, and waits until they are ready.
func deploy(t *testing.T, tb *table, brokers []string) *deployment {
	d := configure(t, tb, brokers)
	if brokers == nil {
		d.add("memvigil", "up")
	} else {
		for _, role := range app.All() {
			d.add(string(role))
		}
	}
	d.awaitReady()
	return d
}

// configure returns a deployment with no process yet. The table may be nil.
func configure(t *testing.T, tb *table, brokers []string) *deployment {
	d := &deployment{t: t, table: tb, brokers: brokers, prefix: testenv.Name(t) + ".", config: filepath.Join(t.TempDir(), "memvigil.yaml")}
	text := fmt.Sprintf(configuration, d.prefix, partitions, strings.Join(brokers, ", "))
	if tb != nil {
		text += fmt.Sprintf(tableConfiguration, tb.dsn)
	}
	must(t, os.WriteFile(d.config, []byte(text), 0o600))
	return d
}

// add starts one more process, with a data folder of its own.
func (d *deployment) add(program string, args ...string) *process {
	p := newProcess(d.t, program, append(args, "--config", d.config)...)
	p.start()
	d.processes = append(d.processes, p)
	return p
}

// process returns the first process of a program.
func (d *deployment) process(program string) *process {
	for _, p := range d.processes {
		if p.program == program {
			return p
		}
	}
	d.t.Fatalf("no process runs %s", program)
	return nil
}

func (d *deployment) running() (all []*process) {
	for _, p := range d.processes {
		if p.started {
			all = append(all, p)
		}
	}
	return all
}

func (d *deployment) awaitReady() {
	d.t.Helper()
	for _, p := range d.running() {
		p.await("/readyz")
	}
}

// terminate stops every process with SIGTERM, and wants status 0 of each.
func (d *deployment) terminate() {
	d.t.Helper()
	for _, p := range d.running() {
		p.terminate()
	}
}

func (d *deployment) client(options ...client.Option) *client.Client {
	token, err := app.AdminToken(d.processes[0].data)
	must(d.t, err)
	c, err := client.New(d.processes[0].url, token, options...)
	must(d.t, err)
	return c
}

// agent is the table as its rightful owner uses it.
func (d *deployment) agent(options ...client.Option) *client.Store[memory] {
	return client.Wrap(d.client(options...), storeName, d.table.backend(), client.Writer("agent"))
}

// memvigil runs an operator's command, and returns the verdicts that it printed.
func (d *deployment) memvigil(args ...string) ([]schemas.Verdict, error) {
	api := d.processes[0]
	cmd := command(d.t, "memvigil", append(args, "--format", "json", "--server", api.url, "--data", api.data)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("memvigil %s: %w: %s", args[0], err, &stderr)
	}
	var verdicts []schemas.Verdict
	for line := range bytes.Lines(stdout) {
		var v schemas.Verdict
		must(d.t, json.Unmarshal(line, &v))
		verdicts = append(verdicts, v)
	}
	return verdicts, nil
}

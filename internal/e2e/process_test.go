package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// process is a server that keeps its address and data folder across restarts.
type process struct {
	t       *testing.T
	program string
	args    []string
	url     string
	data    string
	log     string

	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcess(t *testing.T, program string, args ...string) *process {
	dir, address := t.TempDir(), freeAddress(t)
	p := &process{t: t, program: program, url: "http://" + address, data: filepath.Join(dir, "data"), log: filepath.Join(dir, "log")}
	p.args = append(args, "--data", p.data, "--listen", address)
	t.Cleanup(func() {
		if p.cmd != nil {
			_ = p.cmd.Process.Kill()
			<-p.exited
		}
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", p.program, p.logTail())
		}
	})
	return p
}

func (p *process) start() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, exited := command(p.t, p.program, p.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

// kill sends SIGKILL.
func (p *process) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
}

// terminate sends SIGTERM, and wants a clean stop.
func (p *process) terminate() {
	p.t.Helper()
	if state := p.signal(syscall.SIGTERM); !state.Success() {
		p.t.Errorf("%s after SIGTERM: %s", p.program, state)
	}
}

func (p *process) signal(signal syscall.Signal) *os.ProcessState {
	p.t.Helper()
	p.mustBeAlive()
	must(p.t, p.cmd.Process.Signal(signal))
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s is still running after %s", p.program, signal)
	}
	state := p.cmd.ProcessState
	p.cmd = nil
	return state
}

func (p *process) mustBeAlive() {
	p.t.Helper()
	select {
	case <-p.exited:
		p.t.Fatalf("%s stopped by itself: %s", p.program, p.cmd.ProcessState)
	default:
	}
}

// get fetches a route that needs no token. Any status but 200 is an error.
func (p *process) get(route string) (string, error) {
	p.t.Helper()
	p.mustBeAlive()
	response, err := (&http.Client{Timeout: patience}).Get(p.url + route)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

func (p *process) await(route string) {
	p.t.Helper()
	eventually(p.t, p.program+" answers "+route, func() error {
		_, err := p.get(route)
		return err
	})
}

// series returns the lines of a metric that has labels.
func (p *process) series(metric string) []string {
	p.t.Helper()
	page, err := p.get("/metrics")
	must(p.t, err)
	var lines []string
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, metric+"{") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func (p *process) logTail() string {
	const lines = 40
	text, _ := os.ReadFile(p.log)
	all := strings.Split(string(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

var givenPorts sync.Map

// freeAddress stays below the ports that the system gives to outgoing
// connections, one of which could take the port while its server is dead.
func freeAddress(t *testing.T) string {
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(20000+rand.IntN(10000))
		if _, given := givenPorts.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

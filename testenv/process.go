package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

// Process is one of memvigil's servers. It keeps its address, data folder and
// log across restarts, and dies with the process that started it.
type Process struct {
	URL, Data, Log string

	latest atomic.Pointer[child]
}

// NewProcess picks an address, and places the data folder and the log in dir.
func NewProcess(dir string) (*Process, error) {
	address, err := lastingAddress()
	if err != nil {
		return nil, err
	}
	return &Process{URL: "http://" + address, Data: filepath.Join(dir, "data"), Log: filepath.Join(dir, "log")}, os.MkdirAll(dir, 0o700)
}

// Start runs a command, with --data and --listen added. It does not wait.
func (p *Process) Start(command ...string) error {
	if p.Running() {
		return fmt.Errorf("%s is running already", command[0])
	}
	flags := []string{"--data", p.Data, "--listen", strings.TrimPrefix(p.URL, "http://")}
	c, err := startChild(p.Log, append(command[:len(command):len(command)], flags...)...)
	if err == nil {
		p.latest.Store(c)
	}
	return err
}

// Running reports whether it has been started, and has not ended since.
func (p *Process) Running() bool {
	c := p.latest.Load()
	return c != nil && c.running()
}

// Signal sends a signal to its latest run, and fails if that has ended.
func (p *Process) Signal(signal os.Signal) error {
	if c := p.latest.Load(); c != nil {
		return c.process.Signal(signal)
	}
	return os.ErrProcessDone
}

// Wait returns how its latest run ended.
func (p *Process) Wait(ctx context.Context) (*os.ProcessState, error) {
	c := p.latest.Load()
	if c == nil {
		return nil, errors.New("the process was never started")
	}
	select {
	case <-c.exited:
		return c.state, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Kill sends SIGKILL, if it runs, and waits for it to end.
func (p *Process) Kill() {
	if c := p.latest.Load(); c != nil {
		c.kill()
	}
}

// Get fetches a route that needs no token. Any status but 200 is an error.
func (p *Process) Get(ctx context.Context, route string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+route, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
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

// Series returns the lines of a metric that has labels.
func (p *Process) Series(ctx context.Context, metric string) (lines []string, _ error) {
	page, err := p.Get(ctx, "/metrics")
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, metric+"{") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines, err
}

// LogTail returns the end of its log, for an error message.
func (p *Process) LogTail() string {
	text, _ := os.ReadFile(p.Log)
	return lastLines(text)
}

// lastingAddress stays below the ports that the system gives to outgoing
// connections, one of which could take the port while its server is dead.
func lastingAddress() (string, error) {
	const tries = 100
	for range tries {
		port := 20000 + rand.IntN(10000)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		address := "127.0.0.1:" + strconv.Itoa(port)
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port in %d tries", tries)
}

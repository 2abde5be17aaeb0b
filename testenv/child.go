package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// tether runs a command in place of the shell, beside a watcher that kills
// their process group when its input closes. That happens when this process
// ends, however it ends, and on macOS too, which has no parent-death signal.
const tether = `exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-`

// child is a server process that cannot outlive this one.
type child struct {
	process *os.Process
	exited  chan struct{}
	// state is set once exited is closed.
	state *os.ProcessState
}

// startChild appends the command's output to the file logPath. It leaves out
// the caller's settings, which may name a real deployment.
func startChild(logPath string, command ...string) (*child, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", tether, "sh"}, command...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MEMVIGIL_") })
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// cmd holds the pipe open until Wait returns.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", command[0], err)
	}
	c := &child{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // the log says why it ended
		c.state = cmd.ProcessState
	}()
	return c, nil
}

func (c *child) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// kill sends SIGKILL and waits for the process to end.
func (c *child) kill() {
	_ = c.process.Kill() // fails only if it has ended already
	<-c.exited
}

// lastLines returns the end of a command's output, for an error message.
func lastLines(output []byte) string {
	const keep = 40
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}

package mcp

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// callTimeout is within the default write_timeout.
	callTimeout = 25 * time.Second
	// outputDelay is how long a child of the server may keep its output open after it.
	outputDelay = 2 * time.Second
)

var (
	errTooLarge   = fmt.Errorf("memvigil: the message is over the limit of %d MiB", maxMessageBytes>>20)
	errServerGone = errors.New("the memory server has exited")
	errServerSlow = fmt.Errorf("the memory server did not answer within %s", callTimeout)
)

// server is the running memory server.
type server struct {
	cmd   *exec.Cmd
	stdin io.Closer
	in    *lineWriter
	// gone is closed once it has exited and its output has been passed on.
	gone chan struct{}
	// Calls that touch memory go under ids with this prefix, so that no late
	// reply or reused id can take a result round the filter.
	prefix string

	mu      sync.Mutex
	awaited string
	// replies gets nil for a reply that was too large.
	replies chan *reply
}

func startServer(o Options, client *lineWriter, stderr io.Writer) (*server, error) {
	s := &server{cmd: exec.Command(o.Command[0], o.Command[1:]...), gone: make(chan struct{}), prefix: "memvigil-" + rand.Text()}
	output, stdout := io.Pipe()
	s.cmd.Env = append(serverEnviron(), fileVariable+"="+o.File)
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.WaitDelay = stdout, stderr, outputDelay
	stdin, err := s.cmd.StdinPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the memory server: %w", err)
	}
	s.stdin, s.in = stdin, &lineWriter{to: stdin}
	go func() { _, _ = s.cmd.Wait(), stdout.Close() }()
	go func() {
		defer close(s.gone)
		eachLine(output, maxMessageBytes, func(line []byte, whole bool) { s.route(line, whole, client, stderr) })
	}()
	return s, nil
}

// serverEnviron keeps our tokens from the server, which could ledger its own writes with them.
func serverEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MEMVIGIL_") })
}

func (s *server) route(line []byte, whole bool, client *lineWriter, stderr io.Writer) {
	var message fields
	switch {
	case !whole:
		slog.Warn("a message of the server was dropped", "error", errTooLarge)
		if _, rest, ours := bytes.Cut(line, []byte(s.prefix)); ours {
			suffix, _, _ := bytes.Cut(rest, []byte(`"`))
			s.answer(s.prefix+string(suffix), nil)
		}
	case json.Unmarshal(line, &message) == nil && strings.HasPrefix(message.text("id"), s.prefix):
		s.answer(message.text("id"), replyIn(message))
	case message["jsonrpc"] != nil:
		client.write(line)
	case bytes.Contains(line, []byte(s.prefix)):
		slog.Warn("a reply of the server could not be read")
	default:
		_, _ = fmt.Fprintf(stderr, "%s\n", line)
	}
}

func (s *server) answer(id string, r *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id == s.awaited {
		s.awaited = ""
		s.replies <- r
	}
}

// ask makes one request, of which there is one at a time.
func (s *server) ask(request fields) (*reply, error) {
	id, replies := s.prefix+rand.Text(), make(chan *reply, 1)
	s.mu.Lock()
	s.awaited, s.replies = id, replies
	s.mu.Unlock()
	request = maps.Clone(request)
	request["id"] = encode(id)
	go s.in.write(encode(request)) // A server that has stopped reading must not keep the lock.
	select {
	case r := <-replies:
		if r == nil {
			return nil, errTooLarge
		}
		return r, nil
	case <-s.gone:
		return nil, errServerGone
	case <-time.After(callTimeout):
		return nil, errServerSlow
	}
}

// status is the server's exit status, or as in a shell, 128 and the signal that ended it.
func (s *server) status() int {
	if wait, ok := s.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal())
	}
	return s.cmd.ProcessState.ExitCode()
}

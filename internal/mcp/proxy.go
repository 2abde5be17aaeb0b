package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/tlsfault"
)

// Run relays between the client and the server until the server exits, and returns its exit status.
func Run(ctx context.Context, o Options, in io.Reader, out, stderr io.Writer) (status int, err error) {
	if o.File, err = locate(ctx, o.File, o.Command); err != nil {
		return 0, err
	}
	m, err := openMemory(ctx, o)
	if err != nil {
		return 0, err
	}
	listener, err := m.newListener()
	if err != nil {
		return 0, err
	}
	if err := m.begin(ctx); err != nil {
		return 0, err
	}
	// Asking for SIGPIPE turns it into a failed write, so that a write under way is still recorded.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer signal.Stop(signals)
	client := &lineWriter{to: out}
	server, err := startServer(o, client, stderr)
	if err != nil {
		return 0, err
	}
	// From here a signal is the server's to act on, and the proxy ends when the server does.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	r := &relay{memory: m, server: server, client: client, queue: make(chan *call, maxWaitingCalls)}
	go r.fromClient(in)
	tasks.Go(func() { m.watch(ctx) })
	tasks.Go(func() { listener.serve(ctx) })
	tasks.Go(func() {
		r.work(ctx)
		_ = server.stdin.Close()
	})
	for {
		select {
		case s := <-signals:
			if s != syscall.SIGPIPE {
				_ = server.cmd.Process.Signal(s)
			}
		case <-server.gone:
			return server.status(), nil
		}
	}
}

// begin takes the first turn. Only a wrong token or certificate, or a broken state, stops
// the start: an outage or a bad file may pass, and each call says what is wrong.
func (m *memory) begin(ctx context.Context) error {
	if err := m.locked(ctx, func() error { return m.state.load(m.State) }); err != nil {
		return err
	}
	_ = m.turn(ctx, func() error { return nil }) // The watch reports it.
	if refused, ok := errors.AsType[*client.RefusedError](m.link.down); errors.Is(m.link.down, client.ErrTLS) || ok && refused.Field == tlsfault.Field {
		return fmt.Errorf("check --server, --ca, --client-cert and --client-key: %w", m.link.down)
	}
	if denied(m.link.down) {
		return fmt.Errorf("the proxy needs the admin token, or an agent token and a feed token for store %q: %w", m.Store, m.link.down)
	}
	slog.Info("watching the memory file", "file", m.File, "store", m.Store, "state", m.State)
	return ctx.Err()
}

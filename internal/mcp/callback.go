package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/atomicfile"
)

// listener serves the callback. Of several proxies with one address, whichever has it serves for all.
type listener struct {
	address string
	http    *http.Server
	bound   net.Listener
}

// newListener returns nil if no callback was asked for.
func (m *memory) newListener() (*listener, error) {
	if m.CallbackListen == "" {
		return nil, nil
	}
	handler, err := client.NewCallbackHandler(m.CallbackSecrets, client.Callbacks{m.Store: client.Callback[content]{
		Read: m.record, Swap: m.swap, Scan: m.list,
	}})
	if err != nil {
		return nil, err
	}
	handler.OnError = func(_ string, err error) {
		if !errors.Is(err, context.Canceled) {
			slog.Warn("the callback failed", "error", err)
		}
	}
	l := &listener{address: m.CallbackListen, http: &http.Server{Handler: handler, ReadTimeout: time.Minute}}
	if l.bound, err = net.Listen("tcp", l.address); errors.Is(err, syscall.EADDRINUSE) {
		slog.Info("the callback's address is in use, as by another proxy; this one will serve it when it is free", "address", l.address)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve the callback: %w", err)
	}
	return l, nil
}

func (l *listener) serve(ctx context.Context) {
	if l == nil {
		return
	}
	for l.bound == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchEvery):
			l.bound, _ = net.Listen("tcp", l.address)
		}
	}
	context.AfterFunc(ctx, func() { _ = l.http.Close() })
	if err := l.http.Serve(l.bound); ctx.Err() == nil {
		slog.Error("the callback is no longer served", "error", err)
	}
}

func (m *memory) record(ctx context.Context, key string) (r client.Record[content], err error) {
	err = m.turn(ctx, func() error {
		if r.Value = m.secret.content(key, m.graph.items[key]); r.Value.Items == nil {
			return client.ErrNotFound
		}
		return nil
	})
	return r, err
}

func (m *memory) list(ctx context.Context, prefix, after string, limit int) (keys []string, err error) {
	err = m.turn(ctx, func() error {
		keys = slices.DeleteFunc(m.graph.keys(), func(key string) bool { return key <= after || !strings.HasPrefix(key, prefix) })
		return nil
	})
	return keys[:min(limit, len(keys))], err
}

// swap changes one key's lines. The reconciler has ledgered it.
func (m *memory) swap(ctx context.Context, key string, old, next *client.Record[content]) (*int64, error) {
	ctx = context.WithoutCancel(ctx)
	return nil, m.turn(ctx, func() error {
		if m.secret.hash(key, itemsOf(old)) != m.graph.hashes[key] {
			return client.ErrConflict
		}
		text := m.graph.with(key, itemsOf(next))
		if next != nil {
			if want, err := client.Hash(next.Value); err != nil || parseGraph(m.secret, text, m.graph).hashes[key] != want {
				return fmt.Errorf("%w: the value is not one of this key", client.ErrDeclined)
			}
		}
		mode := fs.FileMode(0o600)
		if info, err := os.Stat(m.File); err == nil {
			mode = info.Mode().Perm()
		}
		if err := atomicfile.Write(m.File, text, mode); err != nil {
			return err
		}
		if err := m.look(); err != nil {
			return err
		}
		return m.report(ctx)
	})
}

func itemsOf(r *client.Record[content]) []item {
	if r == nil {
		return nil
	}
	return r.Value.Items
}

// Package mcp is a stdio proxy for the reference MCP memory server. It is at
// once the store's ledgered writer, its verified reader and its feed.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

const (
	lockName = "lock"
	// lockTimeout is past the longest turn that another proxy can take.
	lockTimeout = time.Minute
	lockPoll    = 3 * time.Millisecond
	// maxValueBytes leaves room in an event. A larger value is sent as its hash.
	maxValueBytes = 3 << 20
)

// Options configure a proxy.
type Options struct {
	// Command starts the server. File is its memory file, or empty to find it as the server does.
	Command []string
	File    string
	// State is the folder that every proxy of the file shares.
	State         string
	Store, Writer string
	Sources       []string
	// Agent and Feed speak in those roles, and may be the same.
	Agent, Feed *client.Client
	FailClosed  bool
	SpoolBytes  int64
	SendValues  bool
	Heartbeat   time.Duration
	// PassTools are tools of the server that do not touch memory.
	PassTools []string
	// CallbackListen is where to serve the callback, if at all, with CallbackSecrets.
	CallbackListen, CallbackSecrets string
}

// memory is the file, with what the pipeline knows of it. All but Options is for use within a turn.
type memory struct {
	Options
	secret secret
	mine   chan struct{}
	lock   *flock.Flock
	link   link
	state  state
	graph  *graph
	// leased says that this process has sent its lease.
	leased bool
}

func openMemory(ctx context.Context, o Options) (m *memory, err error) {
	if err := os.MkdirAll(filepath.Join(o.State, spoolName), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w", err)
	}
	if o.State, err = resolve(o.State); err != nil {
		return nil, err
	}
	m = &memory{
		Options: o, mine: make(chan struct{}, 1), lock: flock.New(filepath.Join(o.State, lockName)), graph: &graph{},
		link: link{agent: o.Agent, feed: o.Feed, spool: spool(filepath.Join(o.State, spoolName)), limit: o.SpoolBytes},
	}
	sample := m.event(schemas.TypeIntent, "key")
	sample.WriteID, sample.Writer, sample.Source = "id", o.Writer, o.Sources
	if err := sample.Validate(); err != nil {
		return nil, err
	}
	return m, m.locked(ctx, func() (err error) {
		if err := pair(o.State, o.File); err != nil {
			return err
		}
		if err := createSecret(o.State); err != nil {
			return err
		}
		m.secret, err = readSecret(o.State)
		return err
	})
}

// locked runs fn while no other goroutine or proxy of the file does.
func (m *memory) locked(ctx context.Context, fn func() error) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	select {
	case m.mine <- struct{}{}:
		defer func() { <-m.mine }()
	case <-ctx.Done():
		return fmt.Errorf("the memory file is busy: %w", ctx.Err())
	}
	if _, err := m.lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("cannot take %s, which another proxy may hold: %w", m.lock.Path(), err)
	}
	defer func() { _ = m.lock.Unlock() }()
	return fn()
}

// turn runs fn alone, once the feed has reported all that the file now shows.
// So every event of the store has one order, whichever proxy sent it.
func (m *memory) turn(ctx context.Context, fn func() error) error {
	return m.locked(ctx, func() error {
		if err := m.state.load(m.State); err != nil {
			return err
		}
		err := m.link.catchUp(ctx)
		if err == nil {
			err = m.feed(ctx)
		}
		if err == nil {
			err = fn()
		}
		return cmp.Or(err, m.state.save(m.State))
	})
}

// usable says why no tool call can go to the server now.
func (m *memory) usable() error {
	if m.graph.fault != "" {
		return errors.New("the server cannot load the memory file: " + m.graph.fault)
	}
	return m.reachable()
}

func (m *memory) reachable() error {
	if denied(m.link.down) {
		return fmt.Errorf("memvigil refuses this proxy, which waiting will not mend: %w", m.link.down)
	}
	if m.FailClosed && m.link.down != nil {
		return fmt.Errorf("memvigil is unavailable, and this proxy fails closed: %w", m.link.down)
	}
	return nil
}

func (m *memory) event(t schemas.Type, key string) *schemas.Event {
	return &schemas.Event{Type: t, Store: m.Store, Key: key, At: schemas.TimeOf(time.Now())}
}

// carrying gives e that content, and with it the value if the vault is to have it.
func (m *memory) carrying(e *schemas.Event, hash schemas.Hash, items []item) *schemas.Event {
	if e.Hash = hash; m.SendValues {
		value := encode(m.secret.content(e.Key, items))
		if _, err := schemas.HashJSON(value); err == nil && len(value) <= maxValueBytes {
			e.Value = value
		}
	}
	return e
}

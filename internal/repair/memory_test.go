package repair

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

const (
	absent   = ""
	withheld = "(withheld)"
)

// memory is a store with compare-and-swap and a change feed.
type memory struct {
	rig   *rig
	name  string
	agent *client.Store[string]
	down  atomic.Bool
	// meanwhile, if set, runs once just before the reconciler's next swap.
	meanwhile atomic.Pointer[func()]

	mu   sync.Mutex
	rows map[string]string
	// swaps are the reconciler's changes, as "key=value".
	swaps []string
}

func (m *memory) enrol() {
	m.agent = client.Wrap(m.rig.client, m.name, client.Backend[string]{
		Get:    m.get,
		Put:    func(_ context.Context, key, value string) (*int64, error) { m.set(key, value); return nil, nil },
		Delete: func(_ context.Context, key string) error { m.set(key, absent); return nil },
	}, client.Writer("agent"), client.SendValue())
	m.rig.send(&schemas.Event{Type: schemas.TypeScan, Store: m.name, Phase: schemas.PhaseBegin},
		&schemas.Event{Type: schemas.TypeScan, Store: m.name, Phase: schemas.PhaseEnd})
}

func (m *memory) get(_ context.Context, key string) (string, *int64, error) {
	if value := m.row(key); value != absent {
		return value, nil, nil
	}
	return "", nil, client.ErrNotFound
}

func (m *memory) row(key string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rows[key]
}

// set goes round the ledger.
func (m *memory) set(key, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(key, value)
}

func (m *memory) change(key, value string) {
	e := &schemas.Event{Type: schemas.TypeChange, Store: m.name, Key: key, Op: schemas.OpDelete}
	switch _, held := m.rows[key]; {
	case value != absent:
		m.rows[key], e.Op, e.Hash = value, schemas.OpPut, hash(value)
	case !held:
		return
	default:
		delete(m.rows, key)
	}
	m.rig.send(e)
}

func hash(value string) schemas.Hash {
	h, _ := client.Hash(value)
	return h
}

func (m *memory) put(key, value string, details ...client.Detail) {
	m.rig.Helper()
	must(m.rig, m.agent.Put(m.rig.Context(), key, value, details...))
}

func (m *memory) parent(key string) schemas.Parent {
	return schemas.Parent{Store: m.name, Key: key, Hash: hash(m.row(key))}
}

// served is what the agent gets.
func (m *memory) served(key string) string {
	value, err := m.agent.Get(m.rig.Context(), key)
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return withheld
	}
	return value
}

func (m *memory) serves(key, want string) {
	m.rig.Helper()
	m.rig.eventually(m.name+" serves "+key+" as "+want, func() bool { return m.served(key) == want })
}

func (m *memory) swapped(want ...string) {
	m.rig.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.swaps, want) {
		m.rig.Errorf("the reconciler changed %q in %s, want %q", m.swaps, m.name, want)
	}
}

func (m *memory) callback() client.Callback[string] {
	return client.Callback[string]{
		Backend: client.Backend[string]{Get: func(ctx context.Context, key string) (string, *int64, error) {
			if m.down.Load() {
				return "", nil, errors.New("down")
			}
			return m.get(ctx, key)
		}},
		Swap: m.swap,
		Scan: func(_ context.Context, prefix, after string, limit int) ([]string, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			keys := slices.DeleteFunc(slices.Sorted(maps.Keys(m.rows)), func(k string) bool { return k <= after || !strings.HasPrefix(k, prefix) })
			return keys[:min(limit, len(keys))], nil
		},
		Derive: func(_ context.Context, _ string, parents []client.Ancestor) (client.Derived[string], error) {
			parts := make([]string, len(parents))
			for i, p := range parents {
				if err := json.Unmarshal(p.Value, &parts[i]); err != nil {
					return client.Derived[string]{}, err
				}
			}
			slices.Sort(parts)
			return client.Derived[string]{Value: "of(" + strings.Join(parts, ",") + ")"}, nil
		},
	}
}

func (m *memory) swap(_ context.Context, key string, old, next *client.Record[string]) (*int64, error) {
	if interrupt := m.meanwhile.Swap(nil); interrupt != nil {
		(*interrupt)()
	}
	text := func(r *client.Record[string]) string {
		if r == nil {
			return absent
		}
		return r.Value
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows[key] != text(old) {
		return nil, client.ErrConflict
	}
	m.swaps = append(m.swaps, key+"="+text(next))
	m.change(key, text(next))
	return nil, nil
}

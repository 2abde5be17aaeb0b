package mcp

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// An editor that saves in place shows an empty or partial file for a moment,
// so an edit is reported once two looks agree, or after settleLooks.
const (
	settlePause = 200 * time.Millisecond
	settleLooks = 10
)

// feed reports how the file differs from what was last reported.
func (m *memory) feed(ctx context.Context) error {
	if err := m.lookSteadily(); err != nil {
		return errors.Join(err, m.goBlind(ctx))
	}
	if !m.state.Enrolled {
		return m.enrol(ctx)
	}
	if err := m.report(ctx); err != nil {
		return err
	}
	if m.link.down == nil && (m.state.Blind || m.state.ValuesDue && m.SendValues || !m.leased) {
		return m.scan(ctx)
	}
	return nil
}

func (m *memory) look() error {
	raw, err := readMemory(m.File)
	if err == nil && (m.graph.items == nil || !bytes.Equal(raw, m.graph.raw)) {
		m.graph = parseGraph(m.secret, raw, m.graph)
	}
	return err
}

func (m *memory) lookSteadily() error {
	err := m.look()
	for range settleLooks {
		before := m.graph
		if err != nil || maps.Equal(before.hashes, m.state.Seen) {
			break
		}
		time.Sleep(settlePause)
		if err = m.look(); m.graph == before {
			break
		}
	}
	return err
}

func (m *memory) goBlind(ctx context.Context) error {
	if m.state.Blind {
		return nil
	}
	gap := m.event(schemas.TypeGap, "")
	gap.Reason = "the memory file cannot be read, or is over its limit"
	if err := m.link.deliver(ctx, []*schemas.Event{gap}); err != nil {
		return err
	}
	m.state.Blind = true
	return nil
}

// enrol waits for a file that the server can load, so that mending it is not an edit.
func (m *memory) enrol(ctx context.Context) error {
	if m.graph.fault != "" {
		return nil
	}
	if err := m.scan(ctx); err != nil {
		return err
	}
	m.state.Enrolled, m.state.Seen = true, maps.Clone(m.graph.hashes)
	return nil
}

// scan takes the lease and lists the file. Each start does, since the pipeline may be a new one.
func (m *memory) scan(ctx context.Context) error {
	lease, begin, end := m.event(schemas.TypeLease, ""), m.event(schemas.TypeScan, ""), m.event(schemas.TypeScan, "")
	lease.Writer, begin.Phase, end.Phase = m.Writer, schemas.PhaseBegin, schemas.PhaseEnd
	events := []*schemas.Event{lease, begin}
	for _, key := range m.graph.keys() {
		events = append(events, m.carrying(m.event(schemas.TypeRow, key), m.graph.hashes[key], m.graph.items[key]))
	}
	end.At = schemas.TimeOf(time.Now())
	m.state.Blind, m.state.ValuesDue = false, m.state.ValuesDue && !m.SendValues
	err := m.deliver(ctx, append(events, end))
	m.leased = err == nil
	return err
}

// report sends the changes that no call made, and holds their keys until the pipeline has judged them.
func (m *memory) report(ctx context.Context) error {
	changed := m.changed()
	for _, key := range changed {
		m.state.hold(key)
	}
	if len(changed) == 0 || m.link.room() != nil {
		return nil // What does not fit is still a difference at the next turn.
	}
	return m.publish(ctx, changed, nil)
}

func (m *memory) changed() (keys []string) {
	for key, hash := range m.graph.hashes {
		if m.state.Seen[key] != hash {
			keys = append(keys, key)
		}
	}
	for key := range m.state.Seen {
		if m.graph.items[key] == nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// publish sends a change for each key, and then the other events.
func (m *memory) publish(ctx context.Context, keys []string, then []*schemas.Event) error {
	var events []*schemas.Event
	for _, key := range keys {
		change := m.event(schemas.TypeChange, key)
		if change.Position = m.state.nextPosition(); m.graph.items[key] == nil {
			change.Op = schemas.OpDelete
		} else {
			m.carrying(change, m.graph.hashes[key], m.graph.items[key])
		}
		events = append(events, change)
	}
	if err := m.deliver(ctx, append(events, then...)); err != nil {
		return err
	}
	for _, key := range keys {
		if m.state.Seen[key] = m.graph.hashes[key]; m.graph.items[key] == nil {
			delete(m.state.Seen, key)
		}
	}
	return nil
}

// deliver notes that the spool keeps no values, so that a later scan brings them to the vault.
func (m *memory) deliver(ctx context.Context, events []*schemas.Event) error {
	err := m.link.deliver(ctx, events)
	m.state.ValuesDue = m.state.ValuesDue || m.SendValues && m.link.down != nil
	return err
}

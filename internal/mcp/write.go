package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

var errLost = errors.New("the server reported success, but the memory file does not show this write; it has been reported to memvigil. " +
	"Something else may be writing the file, or the server may be using another one")

// write ledgers a writing call, lets the server make it, and reports what the file then shows.
func (m *memory) write(ctx context.Context, c *call, ask func() (*reply, error)) (*reply, error) {
	p := newPlan(m.secret, m.graph, c.tool, c.arguments)
	if p.err != nil {
		return nil, p.err
	}
	intents, err := m.intend(ctx, p, c.sources)
	if err != nil {
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	r, err := ask()
	landed, unsettled := m.settle(ctx, intents, r)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the write may or may not have been made: %w", err)
	case unsettled != nil:
		return nil, fmt.Errorf("the write may have been made, but could not be recorded: %w", unsettled)
	case r.failed():
		return r.harmless()
	case !landed:
		slog.Warn("the server reported a write that the memory file does not show", "tool", c.tool, "file", m.File)
		return nil, errLost
	}
	return r.showing(p.structured, p.said), nil
}

// intend logs an intent for each key that the plan changes, unless the plan builds on what is withheld.
func (m *memory) intend(ctx context.Context, p *plan, sources []string) (intents []*schemas.Event, err error) {
	withheld, err := m.vet(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(p.next)) {
		// Deleting what has gone missing is how the agent says that it may stay gone.
		if hash := m.secret.hash(key, p.next[key]); hash != m.graph.hashes[key] || withheld[key] {
			intents = append(intents, m.intent(key, hash, p.next[key], sources))
		}
	}
	for _, intent := range intents {
		if err := intent.Validate(); err != nil {
			return nil, err
		}
	}
	if len(intents) == 0 {
		return nil, nil
	}
	if err := m.link.room(); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.deliver(ctx, intents), m.reachable()); err != nil {
		var aborts []*schemas.Event
		for _, intent := range intents {
			aborts = append(aborts, m.ending(schemas.TypeAbort, intent))
		}
		return nil, errors.Join(err, m.deliver(ctx, aborts))
	}
	return intents, nil
}

// vet verifies the plan's basis, and the absent keys that it would delete.
func (m *memory) vet(ctx context.Context, p *plan) (withheld map[string]bool, err error) {
	readers := map[string]string{}
	for key := range p.next {
		if p.basis[key] != "" || m.graph.items[key] == nil {
			readers[key] = ""
		}
	}
	if withheld, err = m.verify(ctx, readers); err != nil {
		return nil, err
	}
	var names []string
	for key, name := range p.basis {
		if withheld[key] {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return nil, fmt.Errorf("%s Until then it can only be deleted whole", withholding(names))
	}
	return withheld, p.refusal
}

func (m *memory) intent(key string, hash schemas.Hash, items []item, sources []string) *schemas.Event {
	e := m.event(schemas.TypeIntent, key)
	if e.WriteID, e.Writer = rand.Text(), m.Writer; hash.IsZero() {
		e.Op = schemas.OpForget
		return e
	}
	if e.Source = sources; m.graph.items[key] != nil {
		// The old observations live on, and so must the taint of their sources.
		e.DerivedFrom = []schemas.Parent{{Store: m.Store, Key: key, Hash: m.graph.hashes[key]}}
	}
	return m.carrying(e, hash, items)
}

func (m *memory) ending(t schemas.Type, intent *schemas.Event) *schemas.Event {
	e := m.event(t, intent.Key)
	e.WriteID = intent.WriteID
	return e
}

// settle ends each write by what the file shows. One that the server claims and
// the file lacks is acknowledged all the same, which makes it a write_lost.
// With no reply it stays open, since it may yet land.
func (m *memory) settle(ctx context.Context, intents []*schemas.Event, r *reply) (landed bool, err error) {
	if err := m.look(); err != nil {
		return false, err
	}
	landed = true
	var shown []string
	var endings []*schemas.Event
	for _, intent := range intents {
		there := m.graph.hashes[intent.Key] == intent.Hash
		if landed = landed && there; there {
			shown = append(shown, intent.Key)
			delete(m.state.Held, intent.Key)
		}
		if there || r != nil && !r.failed() {
			endings = append(endings, m.ending(schemas.TypeAck, intent))
		} else if r != nil {
			endings = append(endings, m.ending(schemas.TypeAbort, intent))
		}
	}
	return landed, m.publish(ctx, shown, endings)
}

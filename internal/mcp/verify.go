package mcp

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// A read is asked about again while the detector says retry, as it does until
// it has caught up on a content's lineage.
const (
	retryFor   = 10 * time.Second
	retryPause = 100 * time.Millisecond
)

// verify asks about what the file holds under each key, and returns the keys
// that may not be used. Each key maps to the reader who is to be served it, if any.
func (m *memory) verify(ctx context.Context, readers map[string]string) (withheld map[string]bool, err error) {
	withheld = map[string]bool{}
	pending := slices.Sorted(maps.Keys(readers))
	for deadline := time.Now().Add(retryFor); ; time.Sleep(retryPause) {
		if pending, err = m.ask(ctx, pending, readers, withheld); err != nil || len(pending) == 0 || time.Now().After(deadline) {
			return withheld, err
		}
	}
}

// ask sends one read of each key, fills in withheld, and returns the keys that are worth asking about again.
func (m *memory) ask(ctx context.Context, keys []string, readers map[string]string, withheld map[string]bool) (again []string, err error) {
	var reads []*schemas.Event
	for _, key := range keys {
		read := m.event(schemas.TypeRead, key)
		read.Hash, read.Absent, read.Reader = m.graph.hashes[key], m.graph.items[key] == nil, readers[key]
		reads = append(reads, read)
	}
	var answers []schemas.Answer
	if m.link.down == nil {
		answers, _ = m.link.send(ctx, reads)
	}
	if err := m.reachable(); err != nil {
		return nil, err
	}
	for i, key := range keys {
		switch withheld[key] = true; {
		case i >= len(answers):
			if withheld[key] = m.state.holds(key); !withheld[key] && readers[key] != "" {
				m.state.Unverified++
			}
		case answers[i].Answer == schemas.Serve:
			withheld[key] = false
			delete(m.state.Held, key)
		case answers[i].Answer != schemas.Retry:
			m.state.hold(key)
		case !m.state.holds(key):
			// An edit that is yet to be judged is held already, and is not worth the wait.
			again = append(again, key)
		}
	}
	return again, nil
}

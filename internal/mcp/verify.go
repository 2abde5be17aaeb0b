package mcp

import (
	"context"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// verify asks about what the file holds under each key, and returns the keys
// that may not be used. Each key maps to the reader who is to be served it, if any.
func (m *memory) verify(ctx context.Context, readers map[string]string) (withheld map[string]bool, err error) {
	var reads []*schemas.Event
	for _, key := range slices.Sorted(maps.Keys(readers)) {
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
	withheld = map[string]bool{}
	for i, read := range reads {
		switch {
		case i >= len(answers):
			if !m.state.holds(read.Key) && read.Reader != "" {
				m.state.Unverified++
			}
		case answers[i].Answer == schemas.Serve:
			delete(m.state.Held, read.Key)
		default:
			// No write races a read here, so a retry is an edit that is yet to be judged.
			m.state.hold(read.Key)
		}
		withheld[read.Key] = m.state.holds(read.Key)
	}
	return withheld, nil
}

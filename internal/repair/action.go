package repair

import (
	"context"

	"github.com/memvigil/memvigil/internal/connector"
)

// action is the call of a connector that carries out a deed.
type action int

const (
	// ledgerOnly is for a store that is right already.
	ledgerOnly action = iota
	write
	remove
	setAside
	putBack
	reindex
	// forbidden is for an erase in a store that cannot be reached.
	forbidden
)

func (b *batch) call(ctx context.Context, does action, jobs []*job) ([]connector.Result, error) {
	s, changes := b.store, make([]connector.Change, len(jobs))
	for i, j := range jobs {
		changes[i] = j.deed.change
	}
	var err error
	switch does {
	case write:
		return s.items.Write(ctx, changes)
	case remove:
		return s.items.Delete(ctx, changes)
	case setAside:
		return s.mover.SetAside(ctx, changes)
	case putBack:
		return s.mover.PutBack(ctx, changes)
	case reindex:
		err = b.reindex(ctx, jobs)
	case forbidden:
		err = jobs[0].unread
	case ledgerOnly:
	}
	results := make([]connector.Result, len(jobs))
	for i := range results {
		results[i].Applied = true
	}
	return results, err
}

func (b *batch) reindex(ctx context.Context, jobs []*job) error {
	var keys connector.Reindex
	for _, j := range jobs {
		if id := j.Work.Begun.WriteID; j.Key != "" {
			keys.ID, keys.Keys = id+"-index", append(keys.Keys, j.Key)
		} else if err := b.store.code.Reindex(ctx, connector.Reindex{ID: id, Segment: j.Segment}); err != nil {
			return err
		}
	}
	if len(keys.Keys) == 0 {
		return nil
	}
	return b.store.code.Reindex(ctx, keys)
}

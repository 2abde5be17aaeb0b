package repair

import (
	"context"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// decideMove takes a row that a finding names to the side table.
func (b *batch) decideMove(j *job) {
	switch {
	case j.held.Aside:
		j.end(incident.OpSetAside, incident.Done, "it is in the side table already")
	case j.held.Hash.IsZero() || !j.withheld() || (!j.named() && !j.standing.Expected.Bad && j.Strays()):
		j.shelve()
	default:
		d := j.plan(incident.OpSetAside, setAside, "moved to the side table")
		d.intent.Op, d.intent.Hash = schemas.OpSetAside, j.held.Hash
	}
}

// decideAside deals with what is left in the side table once an item's findings have closed.
func (b *batch) decideAside(ctx context.Context, j *job) {
	s := &j.standing
	switch {
	case b.store.mover == nil:
		j.escalate("it is in a side table that is no longer configured")
	case j.unread != nil:
		j.fail(j.unread)
	case s.Unsure != "":
		j.retry(s.Unsure)
	case j.held.Aside && j.withheld():
		j.wait("another finding keeps it in the side table", maxPause)
	case j.held.Aside && !j.strays():
		j.planPutBack("its findings have closed")
	case j.held.Aside && !s.Expected.Hash.IsZero():
		// The writer's update found no row to change, and the ledger's own finding will say so.
		j.retry("the ledger expects other content than was set aside, and the store has none")
	case b.preview:
		j.end(incident.OpDiscard, incident.Done, "it has been replaced or forgotten")
	default:
		if err := b.store.mover.Discard(ctx, []string{j.Key}); err != nil {
			j.fail(err)
		} else {
			j.end(incident.OpDiscard, incident.Done, "it has been replaced or forgotten")
		}
	}
}

func (j *job) planPutBack(reason string) {
	d := j.plan(incident.OpPutBack, putBack, reason)
	d.After, d.intent.Op, d.intent.Hash = j.held.Hash, schemas.OpPutBack, j.held.Hash
}

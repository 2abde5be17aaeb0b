package repair

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// decideWhole is for a finding about a segment or a store, and for blindness.
func (b *batch) decideWhole(ctx context.Context, j *job) {
	switch gap := j.Has(func(f incident.Finding) bool { return f.Reason == "gap" }); {
	case j.Work.Begun != nil:
		j.wait("its reconciler stopped part of the way", 0)
	case j.FailedAudit() && j.Asks(incident.AskAccept):
		j.end(incident.OpAccept, incident.Done, "the next audit that fails opens another incident")
	case j.FailedAudit():
		j.refuse("an audit cannot be repaired: deal with its reason, audit again, and then accept it")
	case j.Asks(incident.AskUndo), j.Asks(incident.AskAccept):
		j.refuse("that is only for keys")
	case !j.Open():
		j.skip("its findings have closed")
	case j.Work.Acts >= maxActs:
		j.escalate(fmt.Sprintf("its finding is still open after %d attempts", j.Work.Acts))
	case j.Segment != "":
		j.planReindex("the whole segment")
	case !gap:
		j.escalate("a scan would not end this blindness: see to its cause")
	case b.store.captured:
		j.wait("ingest scans the table as soon as it can", maxPause)
	case b.preview:
		j.end(incident.OpScan, incident.Done, "every key is sent in as a row")
	default:
		if err := b.scan(ctx); err != nil {
			j.fail(err)
		} else {
			j.end(incident.OpScan, incident.Done, "")
		}
	}
}

// scan is R7. One that fails never ends, so it proves no key absent.
func (b *batch) scan(ctx context.Context) error {
	name, id := b.store.name, rand.Text()
	// A store that cannot be listed must not get a begin, which would cut short its own feed's scan.
	if err := b.store.items.Scan(ctx, "\x7f\x7f", func([]connector.Item) error { return nil }); err != nil {
		return err
	}
	if err := b.send(ctx, &schemas.Event{Type: schemas.TypeScan, Store: name, Scan: id, Phase: schemas.PhaseBegin}); err != nil {
		return err
	}
	err := b.store.items.Scan(ctx, "", func(page []connector.Item) error {
		rows := make([]*schemas.Event, len(page))
		for i, item := range page {
			if item.Err != nil {
				return item.Err
			}
			rows[i] = b.store.row(item)
			rows[i].Scan = id
			if err := rows[i].Validate(); err != nil {
				return fmt.Errorf("%w: a key of the scan is not valid: %w", connector.ErrRefused, err)
			}
		}
		return b.send(ctx, rows...)
	})
	if err != nil {
		return err
	}
	return b.send(ctx, &schemas.Event{Type: schemas.TypeScan, Store: name, Scan: id, Phase: schemas.PhaseEnd})
}

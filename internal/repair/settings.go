package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// bookmarkEvery bounds the store-wide events, mostly heartbeats, that a restart reads again.
const bookmarkEvery = 10_000

// followSettings copies each change of a store's mode or repair_delay to the plans.
func (t *term) followSettings(ctx context.Context) error {
	noted := t.book.Summary().Through
	return t.topology.Follow(ctx, t.topology.Name(topology.Broadcast), 0, noted, func(b streams.Batch) error {
		changes, err := policyChanges(b.Records)
		if err != nil || (len(changes) == 0 && b.Next < noted+bookmarkEvery) {
			return err
		}
		for ; len(changes) > incident.MaxRecordItems; changes = changes[incident.MaxRecordItems:] {
			part := incident.Record{Policies: changes[:incident.MaxRecordItems], Through: changes[incident.MaxRecordItems].Offset}
			if err := t.journal(ctx, part); err != nil {
				return err
			}
		}
		noted = b.Next
		return t.journal(ctx, incident.Record{Policies: changes, Through: noted})
	})
}

func policyChanges(records []streams.Record) (changes []incident.PolicyChange, _ error) {
	for _, record := range records {
		e, err := schemas.DecodeAs[*schemas.Event](record.Value)
		if errors.Is(err, schemas.ErrUnknownSchema) {
			return nil, fmt.Errorf("a newer memvigil wrote offset %d of the store-wide events; upgrade this reconciler: %w", record.Offset, err)
		}
		if err != nil || e.Type != schemas.TypeStore || (e.Settings.Mode == nil && e.Settings.RepairDelay == nil) {
			continue
		}
		change := incident.PolicyChange{Offset: record.Offset, Store: e.Store, Delay: e.Settings.RepairDelay}
		if e.Settings.Mode != nil {
			change.Mode = *e.Settings.Mode
		}
		changes = append(changes, change)
	}
	return changes, nil
}

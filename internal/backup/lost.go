package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/groups"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// A restored ledger lacks the intents of all that was written since its backup.
// So each store gets a gap, and a delegation from then until the restore. That
// breaks its leases: the first look at a key that differs is indeterminate, and
// is adopted, while a change from now on is judged in full.

const lostTime = "restored_from_backup"

// standing is what broadcast says of one store.
type standing struct {
	leased map[string]bool
	// delegated has each prefix's last delegation.
	delegated map[string]*schemas.Event
}

// excuse logs the lost time, and returns the stores.
func excuse(ctx context.Context, t topology.Topology, since schemas.Time) ([]string, error) {
	stores, err := readStandings(ctx, t)
	if err != nil {
		return nil, err
	}
	names, now := slices.Sorted(maps.Keys(stores)), schemas.TimeOf(time.Now())
	var records []streams.Record
	for _, name := range names {
		for _, e := range stores[name].excuses(name, now) {
			e.ID, e.Stamp.Appended = rand.Text(), since
			value, err := schemas.Encode(e)
			if err != nil {
				return nil, err
			}
			records = append(records, streams.Record{Value: value})
		}
	}
	if err := t.Log.Append(ctx, t.Name(topology.Broadcast), records); err != nil {
		return nil, err
	}
	return names, relay(ctx, t)
}

func (s standing) excuses(store string, now schemas.Time) []*schemas.Event {
	events := []*schemas.Event{{Type: schemas.TypeGap, Store: store, Reason: lostTime}}
	// The longest prefix governs, so each leased one needs its own.
	for _, prefix := range slices.Sorted(maps.Keys(s.leased)) {
		if last := s.delegated[prefix]; last == nil || (last.Until != 0 && last.Until < now) {
			events = append(events, &schemas.Event{Type: schemas.TypeDelegate, Store: store, Prefix: prefix, To: lostTime, Until: now})
		}
	}
	return events
}

func readStandings(ctx context.Context, t topology.Topology) (map[string]standing, error) {
	stores := map[string]standing{}
	return stores, eachStoreWide(ctx, t, 0, func(e *schemas.Event) error {
		if e.Store == "" {
			return nil
		}
		if _, known := stores[e.Store]; !known {
			stores[e.Store] = standing{map[string]bool{}, map[string]*schemas.Event{}}
		}
		switch e.Type {
		case schemas.TypeLease:
			stores[e.Store].leased[e.Prefix] = true
		case schemas.TypeDelegate:
			stores[e.Store].delegated[e.Prefix] = e
		}
		return nil
	})
}

// relay copies broadcast to every partition as an Appender does, but keeps the
// stamps: a delegation begins by the partition's clock, which must not move yet.
func relay(ctx context.Context, t topology.Topology) error {
	group, topic := t.Name(groups.Relay), t.Name(topology.Broadcast)
	next, err := t.Log.Committed(ctx, group, topic, 0)
	if err != nil {
		return err
	}
	var records []streams.Record
	err = eachStoreWide(ctx, t, next, func(e *schemas.Event) error {
		if e.At == 0 || e.At > e.Stamp.Appended {
			e.At = e.Stamp.Appended
		}
		value, err := schemas.Encode(e)
		for partition := range t.Partitions {
			records = append(records, streams.Record{Partition: partition, Value: value})
		}
		next = e.Stamp.Seq
		return err
	})
	if err != nil || len(records) == 0 {
		return err
	}
	if err := t.Log.Append(ctx, t.Name(topology.Events), records); err != nil {
		return err
	}
	return t.Log.Commit(ctx, group, topic, 0, next)
}

// eachStoreWide visits the events of broadcast from an offset on, with their numbers.
func eachStoreWide(ctx context.Context, t topology.Topology, from int64, visit func(*schemas.Event) error) error {
	topic := t.Name(topology.Broadcast)
	start, end, err := t.Log.Bounds(ctx, topic, 0)
	for batch := (streams.Batch{Next: max(from, start)}); err == nil && batch.Next < end; {
		batch, err = t.Log.Fetch(ctx, topic, 0, batch.Next, 0)
		for _, record := range batch.Records {
			e, unread := schemas.DecodeAs[*schemas.Event](record.Value)
			if errors.Is(unread, schemas.ErrUnknownSchema) {
				return errors.New("a newer memvigil wrote this log; upgrade this one")
			} else if unread != nil {
				continue
			}
			e.Stamp.Seq = record.Offset + 1
			if err := visit(e); err != nil {
				return err
			}
		}
	}
	return err
}

// forgetFeeds drops the feeds' checkpoints. Only a scan can end the gap, and
// the changes that still wait in a slot have no intents.
func forgetFeeds(ctx context.Context, t topology.Topology) error {
	_, end, err := t.Log.Bounds(ctx, t.Name(topology.Feeds), 0)
	if err != nil {
		return err
	}
	return t.Log.Trim(ctx, t.Name(topology.Feeds), 0, end)
}

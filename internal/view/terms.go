package view

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	spaceLease      = 'L' // store, prefix: that it has been leased
	spaceDelegation = 'D' // store, prefix: its last delegate event
	spaceOwner      = 'O' // store, token: the writer with a standing lease on all of it, if any
	spaceMode       = 'M' // store: its mode
	spaceHeartbeat  = 'H' // store: a tally, whose last is the time that the feed has passed
)

// terms keeps what maintenance and status need to know of a store.
var terms = projection{id: 9, topic: topology.Broadcast, read: readTerm, aside: true, single: true}

func termKey(space byte, store, prefix string) []byte {
	return append(Ref{Store: store}.id().in(space)[:1+keyIDBytes], prefix...)
}

func readTerm(_ *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	e, err := schemas.DecodeAs[*schemas.Event](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	return schemas.Origin{Offset: r.Offset}, func(b *pebble.Batch) error {
		if err := noteStore(b, e, r.Value); err != nil {
			return err
		}
		switch e.Type {
		case schemas.TypeLease:
			return errors.Join(b.Set(termKey(spaceLease, e.Store, e.Prefix), nil, nil), noteOwner(b, e))
		case schemas.TypeStore:
			if e.Settings == nil || e.Settings.Mode == nil {
				return nil
			}
			return b.Set(termKey(spaceMode, e.Store, ""), []byte(*e.Settings.Mode), nil)
		case schemas.TypeDelegate:
			return b.Set(termKey(spaceDelegation, e.Store, e.Prefix), r.Value, nil)
		case schemas.TypeHeartbeat:
			beat := tally{count: 1, last: e.Stamp.Appended}
			if e.At != 0 {
				beat.last = min(e.At, beat.last)
			}
			return b.Merge(termKey(spaceHeartbeat, e.Store, ""), beat.encode(), nil)
		default:
			return nil
		}
	}, nil
}

// Terms are the leases and delegations under a prefix of a store, in order.
type Terms struct {
	// Leased are the prefixes that have ever had a lease.
	Leased []string
	// Delegations has the last event for each prefix.
	Delegations []*schemas.Event
}

// Terms waits for what is on the topic now, and returns up to limit of each kind.
func (v *View) Terms(ctx context.Context, store, prefix string, limit int) (t Terms, err error) {
	if err := v.catchUp(ctx, v.lanesOf(&terms)); err != nil {
		return t, err
	}
	r := reader{db: &v.db}
	r.scan(termKey(spaceLease, store, prefix), func(key, _ []byte) bool {
		t.Leased = append(t.Leased, string(key[1+keyIDBytes:]))
		return len(t.Leased) < limit
	})
	r.scan(termKey(spaceDelegation, store, prefix), func(_, value []byte) bool {
		e, err := schemas.DecodeAs[*schemas.Event](value)
		r.fail(err)
		t.Delegations = append(t.Delegations, e)
		return len(t.Delegations) < limit
	})
	return t, r.close()
}

// Heartbeat returns the time up to which a store's feed has delivered
// everything, or zero if it has never said.
func (v *View) Heartbeat(store string) (schemas.Time, error) {
	value, err := v.db.get(termKey(spaceHeartbeat, store, ""))
	if value == nil || err != nil {
		return 0, err
	}
	beat, err := decodeTally(value)
	return beat.last, err
}

// noteOwner keeps the highest token first, since the detector ignores a lease with a lower one.
func noteOwner(b *pebble.Batch, lease *schemas.Event) error {
	if lease.Prefix != "" {
		return nil
	}
	all := termKey(spaceOwner, lease.Store, "")
	key, owner := binary.BigEndian.AppendUint64(slices.Clone(all), ^(uint64(lease.Token)^1<<63)), lease.Writer
	if lease.Until != 0 {
		owner = ""
	}
	return errors.Join(b.DeleteRange(append(slices.Clone(key), 0), successor(all), nil), b.Set(key, []byte(owner), nil))
}

// Protection waits for what is on the topic now. owner is empty unless the whole store has a standing lease.
func (v *View) Protection(ctx context.Context, store string) (owner, mode string, err error) {
	if err := v.catchUp(ctx, v.lanesOf(&terms)); err != nil {
		return "", "", err
	}
	r := reader{db: &v.db}
	r.scan(termKey(spaceOwner, store, ""), func(_, writer []byte) bool { owner = string(writer); return false })
	ownerErr := r.close()
	set, modeErr := v.db.get(termKey(spaceMode, store, ""))
	return owner, cmp.Or(string(set), schemas.ModeQuarantine), errors.Join(ownerErr, modeErr)
}

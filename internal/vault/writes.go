package vault

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/memvigil/memvigil/schemas"
)

// flight is how long a write with no ack is taken to be in flight, and so may
// yet be aborted or land after a later one. It outlasts a usual write_timeout.
const flight = 10 * time.Minute

// lateIntent is how long after a change an intent may be dated, and still be its cause.
const lateIntent = 2 * time.Second

type state int

const (
	open state = iota
	// shown is confirmed by the feed alone.
	shown
	acked
	// fenced is from a writer that did not hold the lease.
	fenced
)

// write is as much of the ledger as it takes to know which values may go.
// Wherever it is unsure, it keeps more.
type write struct {
	ID    uint64       `cbor:"1,keyasint,omitempty"`
	Hash  schemas.Hash `cbor:"2,keyasint,omitzero"`
	State state        `cbor:"3,keyasint,omitempty"`
	// At is by the writer's clock, and Arrived by ours.
	At      schemas.Time `cbor:"4,keyasint"`
	Arrived schemas.Time `cbor:"5,keyasint"`
	// Began and Ended are the record's Steps at its intent and its ack.
	Began int64 `cbor:"6,keyasint"`
	Ended int64 `cbor:"7,keyasint,omitempty"`
	// Seen is set once the feed has shown it.
	Seen    bool         `cbor:"8,keyasint,omitempty"`
	Repair  bool         `cbor:"9,keyasint,omitempty"`
	Expires schemas.Time `cbor:"10,keyasint,omitempty"`
	// Acked is when its ack came. Parted is set if its put had vectors. Parts are those that followed it, the last at PartsAt.
	Acked   schemas.Time `cbor:"11,keyasint,omitempty"`
	Parts   []string     `cbor:"12,keyasint,omitempty"`
	Parted  bool         `cbor:"13,keyasint,omitempty"`
	PartsAt schemas.Time `cbor:"14,keyasint,omitempty"`
}

func idOf(e *schemas.Event) uint64 { return xxhash.Sum64String(e.WriteID) }

// timeOf lets no producer's clock run ahead of ours.
func (r *record) timeOf(e *schemas.Event) schemas.Time { return min(cmp.Or(e.At, r.now), r.now) }

func (r *record) write(id uint64) *write {
	if i := slices.IndexFunc(r.Writes, func(w write) bool { return w.ID == id }); i >= 0 {
		return &r.Writes[i]
	}
	return nil
}

func (r *record) names(hash schemas.Hash) bool {
	return slices.ContainsFunc(r.Writes, func(w write) bool { return w.Hash == hash })
}

// begin returns the event's write, which is new unless it was sent before, or nil if that is over.
func (r *record) begin(e *schemas.Event) *write {
	id := idOf(e)
	if w := r.write(id); w != nil || slices.Contains(r.Past, id) {
		return w
	}
	if r.Erasure != nil && (e.Type != schemas.TypeIntent || r.timeOf(e) < r.Erasure.At) {
		return nil
	}
	r.Steps++
	r.Writes = append(r.Writes, write{ID: id, Hash: e.Hash, At: r.timeOf(e), Arrived: r.now, Began: r.Steps, Expires: e.ExpiresAt})
	return r.write(id)
}

func (r *record) intend(e *schemas.Event, f *facts) {
	known := r.write(idOf(e)) != nil
	w := r.begin(e)
	if w == nil {
		return
	}
	if !known && f.fences(e, r.now) {
		w.State = fenced
	}
	if w.Hash == e.Hash {
		r.hold(e.Hash, e.Value)
	}
	// The feed may have been quicker than an agent that logs asynchronously.
	h := r.value(w.Hash)
	if !known && w.State == open && h != nil && w.Hash == r.Shown && !h.Ledgered && w.At <= h.Kept.Add(lateIntent) {
		w.State = shown
	}
}

// ack confirms nothing whose intent is unknown, since that names the writer.
func (r *record) ack(e *schemas.Event) {
	known := r.write(idOf(e)) != nil
	if !known && e.Hash.IsZero() {
		return
	}
	w := r.begin(e)
	if w == nil || w.Ended != 0 {
		return
	}
	if !e.Hash.IsZero() {
		w.Hash = e.Hash
		r.hold(e.Hash, e.Value)
	}
	if known {
		r.Steps++
		if w.Ended, w.Acked = r.Steps, r.timeOf(e); w.State != fenced {
			w.State = acked
		}
		r.doubtVectors(w)
	}
}

func (r *record) abort(e *schemas.Event) {
	r.end(func(w write) bool { return w.ID == idOf(e) && w.Ended == 0 })
}

// end drops writes, and remembers their ids so that a resend does not revive them.
func (r *record) end(over func(write) bool) {
	var live []write
	for _, w := range r.Writes {
		if !over(w) {
			live = append(live, w)
		} else if !w.Repair {
			r.Past = last(append(r.Past, w.ID), maxPast)
		}
	}
	r.Writes = live
}

// firm reports whether the ledger has surely taken the write.
func (r *record) firm(w write) bool {
	return !w.Hash.IsZero() && (w.State == acked || w.State == shown && r.now > w.Arrived.Add(flight))
}

// replaced reports whether a firm write began after w had ended.
func (r *record) replaced(w write) bool {
	return slices.ContainsFunc(r.Writes, func(later write) bool {
		switch {
		case !r.firm(later) || later.Began <= w.Began || later.At < w.At:
			return false
		case w.Ended != 0:
			return later.Began > w.Ended
		default:
			return later.Arrived > w.Arrived.Add(flight) || w.Seen && later.Seen && w.Hash != r.Shown
		}
	})
}

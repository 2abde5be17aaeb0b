// Package detect runs the detectors on one partition of the events topic.
//
// It is a pure function of that partition: no wall clock, randomness, map
// order or I/O of its own, and no result depends on when its caches are
// flushed. Recovery and replay therefore give the verdicts of the live run.
package detect

import (
	"math"

	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Partition judges the events of one partition, in order.
type Partition struct {
	number  int
	storage Storage
	out     model.Outbox
	err     error

	tables []interface {
		flush()
		trim()
	}
	own    *table[partitionState]
	stores *table[storeState]
	grants *table[ledger.Grant]
	keys   *table[keyState]
}

type partitionState struct {
	Clock schemas.Time `cbor:"1,keyasint,omitempty"`
	// Seq is the last store-wide event applied.
	Seq int64 `cbor:"2,keyasint,omitempty"`
}

var partitionID = rowID(partitionRow, "", "")

// Open resumes a partition from its state.
func Open(storage Storage, number int) (*Partition, error) {
	p := &Partition{number: number, storage: storage}
	p.own, p.stores, p.grants, p.keys = newTable[partitionState](p), newTable[storeState](p), newTable[ledger.Grant](p), newTable[keyState](p)
	p.own.get(partitionID)
	return p, p.err
}

// Apply judges the event at offset, after the timers that it makes due.
func (p *Partition) Apply(event *schemas.Event, offset int64) ([]schemas.Message, error) {
	p.out.Begin(p.number, offset)
	own, _ := p.own.edit(partitionID)
	before := own.Clock
	own.Clock = max(own.Clock, event.Stamp.Appended)
	p.fireTimers(before, own.Clock)
	p.out.Now = own.Clock

	// Nothing happens after it is logged, whatever its producer's clock says.
	e := *event
	if e.At == 0 || e.At > own.Clock {
		e.At = own.Clock
	}
	switch {
	case e.Type.Keyed():
		p.applyKeyed(&e)
	case e.Stamp.Seq == 0 || e.Stamp.Seq > own.Seq:
		own.Seq = max(own.Seq, e.Stamp.Seq)
		p.applyStoreWide(&e)
	}
	p.continueSweeps(&e, offset)
	for _, t := range p.tables {
		t.trim()
	}
	return p.out.Messages, p.err
}

// Flush writes the cached rows to the storage.
func (p *Partition) Flush() error {
	for _, t := range p.tables {
		t.flush()
	}
	return p.err
}

// Wake returns the time from which a tick would have work to do.
func (p *Partition) Wake() (schemas.Time, bool) {
	if _, _, ok := p.storage.FirstTimer(sweepQueue, math.MaxInt64); ok {
		return 0, true
	}
	at, _, ok := p.storage.FirstTimer(clockQueue, math.MaxInt64)
	return schemas.Time(at), ok
}

func (p *Partition) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

package backtest

import (
	"sync/atomic"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// Progress is how far a run has come. It is safe for concurrent use.
type Progress struct {
	read, total, events atomic.Int64
	first, last         atomic.Int64
}

// Records returns how many have been read, and how many there are, or zero if that is not known.
func (p *Progress) Records() (read, total int64) { return p.read.Load(), p.total.Load() }

// First is the time of the earliest event so far.
func (p *Progress) First() schemas.Time { return schemas.Time(p.first.Load()) }

// Last is the latest time that any partition has reached.
func (p *Progress) Last() schemas.Time { return schemas.Time(p.last.Load()) }

// judged counts an event, but not a worker's tick or feedback, nor another copy of a store-wide event.
func (p *Progress) judged(s *replay.Step) {
	at := int64(s.At())
	for first := p.first.Load(); (first == 0 || at < first) && !p.first.CompareAndSwap(first, at); {
		first = p.first.Load()
	}
	for last := p.last.Load(); at > last && !p.last.CompareAndSwap(last, at); {
		last = p.last.Load()
	}
	if e, ok := s.Input.(*schemas.Event); ok && !isTick(e) && (e.Type.Keyed() || len(s.Places) == 0 || s.Places[0].Partition == 0) {
		p.events.Add(1)
	}
}

package detect

import (
	"math"

	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/schemas"
)

// A sweep applies a store-wide fact to every key, a bounded number at a time.
// A key that is touched meanwhile gets the fact first, so it cannot be told
// from one that the sweep has reached.

const (
	// keysPerTick is how far a store-wide event or a tick takes the sweeps. A
	// partition too busy to tick takes them busyKeys further every busyEvery events.
	keysPerTick = 2048
	busyKeys    = 256
	busyEvery   = 64
	// maxSweeps limits a store's unfinished sweeps. Past it the oldest is finished at once.
	maxSweeps = 16
)

type sweep struct {
	Seq   uint64       `cbor:"1,keyasint,omitempty"`
	Clock schemas.Time `cbor:"2,keyasint,omitempty"`
	Fact  ledger.Sweep `cbor:"3,keyasint"`
	// From is the first key that it has not reached.
	From string `cbor:"4,keyasint,omitempty"`
}

func (s *sweep) covers(k *keyState) bool {
	return k.Swept < s.Seq && (s.Fact.Scan == 0 || k.Listed < s.Fact.Scan)
}

func (p *Partition) beginSweep(store string, s *storeState, fact *ledger.Sweep) {
	if len(s.Sweeps) == 0 {
		p.storage.SetTimer(sweepQueue, 0, store)
	}
	s.Swept++
	s.Sweeps = append(s.Sweeps, &sweep{Seq: s.Swept, Clock: p.out.Now, Fact: *fact})
	for len(s.Sweeps) > maxSweeps && p.err == nil {
		p.sweep(store, keysPerTick)
	}
}

// catchUp applies the sweeps that have not reached k, each at its own time.
func (p *Partition) catchUp(k *key) {
	now := p.out.Now
	for _, s := range k.store.Sweeps {
		if s.covers(k.keyState) {
			p.out.Now = s.Clock
			k.ledger.Begin()
			k.ledger.Sweep(&s.Fact)
			k.ledger.Finish()
		}
	}
	p.out.Now, k.Swept = now, k.store.Swept
}

func (p *Partition) continueSweeps(e *schemas.Event, offset int64) {
	budget := keysPerTick
	if e.Type.Keyed() {
		if budget = busyKeys; offset%busyEvery != 0 {
			return
		}
	}
	for budget > 0 && p.err == nil {
		_, store, ok := p.storage.FirstTimer(sweepQueue, math.MaxInt64)
		if !ok {
			return
		}
		budget -= 1 + p.sweep(store, budget)
	}
}

// sweep takes a store's oldest sweep over up to limit keys, and returns how many there were.
func (p *Partition) sweep(store string, limit int) int {
	s := p.editStore(store)
	oldest := s.Sweeps[0]
	p.keys.flush()
	var ids []string
	p.storage.Scan([]byte(rowID(keyRow, store, oldest.From)), after(rowID(keyRow, store, "")), func(id, _ []byte) bool {
		ids = append(ids, string(id))
		return len(ids) < limit
	})
	for _, id := range ids {
		_, name := splitID(id)
		if k := p.keys.get(id); k != nil && oldest.covers(k) {
			p.visit(store, name, nil)
		}
		oldest.From = name + "\x00"
		p.keys.trim()
	}
	if len(ids) < limit {
		if s.Sweeps = s.Sweeps[1:]; len(s.Sweeps) == 0 {
			p.storage.CancelTimer(sweepQueue, 0, store)
		}
	}
	return len(ids)
}

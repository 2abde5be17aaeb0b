package detect

import "github.com/memvigil/memvigil/schemas"

// A row has at most one timer in each queue, whose id is the row's.
const (
	clockQueue = "clock"
	sweepQueue = "sweep"
)

// feedQueue holds the timers that a store's heartbeats fire.
func feedQueue(store string) string { return "feed " + store }

// arm moves a row's timer from *armed to at. Zero is no timer.
func (p *Partition) arm(queue, id string, armed *schemas.Time, at schemas.Time) {
	if *armed == at {
		return
	}
	if *armed != 0 {
		p.storage.CancelTimer(queue, int64(*armed), id)
	}
	if *armed = at; at != 0 {
		p.storage.SetTimer(queue, int64(at), id)
	}
}

// fireTimers runs each timer that is due by clock, at its own deadline.
func (p *Partition) fireTimers(before, clock schemas.Time) {
	for p.out.Now = before; p.err == nil; p.keys.trim() {
		at, id, ok := p.storage.FirstTimer(clockQueue, int64(clock))
		if !ok {
			return
		}
		p.out.Now = max(p.out.Now, schemas.Time(at))
		store, name := splitID(id)
		if id[0] == storeRow {
			p.wakeStore(store)
		} else {
			p.visit(store, name, nil)
		}
	}
}

// fireFeedTimers runs the timers that a store's heartbeat has passed.
func (p *Partition) fireFeedTimers(store string, heartbeat schemas.Time) {
	for ; p.err == nil; p.keys.trim() {
		_, id, ok := p.storage.FirstTimer(feedQueue(store), int64(heartbeat))
		if !ok {
			return
		}
		_, name := splitID(id)
		p.visit(store, name, func(k *key) { k.ledger.Heartbeat() })
	}
}

package detect

import "github.com/memvigil/memvigil/schemas"

// A row has at most one timer in each queue, whose id is the row's.
const (
	clockQueue = "clock"
	sweepQueue = "sweep"
	jobQueue   = "job"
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

// advance moves the clock for an input that was appended at that time. Each
// timer that is due runs first, at its own deadline.
func (p *Partition) advance(appended schemas.Time) {
	clock := max(p.shared.Clock, appended)
	for p.out.Now = p.shared.Clock; p.err == nil; p.trimRows() {
		at, id, ok := p.storage.FirstTimer(clockQueue, int64(clock))
		if !ok {
			break
		}
		p.out.Now = max(p.out.Now, schemas.Time(at))
		p.logged = p.out.Now
		switch store, name := splitID(id); id[0] {
		case storeRow:
			p.wakeStore(store)
		case segmentRow:
			p.wakeSegment(store, name)
		default:
			p.visit(store, name, nil)
		}
	}
	p.shared.Clock, p.out.Now, p.logged = clock, clock, appended
}

// fireFeedTimers runs the timers that a store's heartbeat has passed.
func (p *Partition) fireFeedTimers(store string, heartbeat schemas.Time) {
	for ; p.err == nil; p.trimRows() {
		_, id, ok := p.storage.FirstTimer(feedQueue(store), int64(heartbeat))
		if !ok {
			return
		}
		p.visitID(id, nil)
	}
}

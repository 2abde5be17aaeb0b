package sim

import (
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// maxRewind is the most events that a feed sends again when its connector restarts.
const maxRewind = 4

// feed delivers a store's events in order, late, and sometimes again.
type feed struct {
	w     *world
	store string
	queue []queued
	// next is the first of the queue that has not been sent.
	next    int
	last    time.Time
	running bool
}

type queued struct {
	event *schemas.Event
	due   time.Time
}

func (w *world) newFeed(store string) *feed { return &feed{w: w, store: store} }

func (f *feed) push(e *schemas.Event) {
	w := f.w
	if e.Store, e.At = f.store, now(); e.Type == schemas.TypeChange || e.Type == schemas.TypeTruncate {
		e.Position = []int64{int64(len(f.queue) + 1)}
	}
	if due := time.Now().Add(w.within(w.feedLag)); due.After(f.last) {
		f.last = due
	}
	if f.queue = append(f.queue, queued{e, f.last}); !f.running {
		f.running = true
		w.spawn(&w.background, f.deliver)
	}
}

func (f *feed) deliver() {
	w := f.w
	for f.next < len(f.queue) && w.sleep(time.Until(f.queue[f.next].due)) {
		var batch []*schemas.Event
		for ; f.next < len(f.queue) && !f.queue[f.next].due.After(time.Now()); f.next++ {
			batch = append(batch, f.queue[f.next].event)
		}
		if w.send(batch...); w.faulty && w.oneIn(16) {
			f.rewind()
		}
	}
	f.running = false
}

// rewind sends the last events again. Those with a position get new ids, as from a new process.
func (f *feed) rewind() {
	f.w.counts["faults: repeated feeds"]++
	for range 1 + f.w.rng.IntN(maxRewind) {
		if f.next == 0 || f.queue[f.next-1].event.Type == schemas.TypeGap {
			return
		}
		if f.next--; f.queue[f.next].event.Position != nil {
			f.queue[f.next].event.ID = ""
		}
	}
}

// lose drops all that the feed has yet to send, as a lost slot does, and says so.
func (f *feed) lose() {
	f.w.counts["faults: gaps"]++
	gap := queued{&schemas.Event{Type: schemas.TypeGap, Store: f.store, Reason: "slot_lost", At: now()}, time.Now()}
	for i := f.next; i < len(f.queue); i++ {
		f.queue[i] = queued{&schemas.Event{Type: schemas.TypeTick}, gap.due}
	}
	f.last = gap.due
	f.push(gap.event)
}

func (f *feed) beat() {
	for w := f.w; w.sleep(w.beat()); {
		f.push(&schemas.Event{Type: schemas.TypeHeartbeat})
	}
}

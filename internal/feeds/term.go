package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// RewriteEvery is how often a state must be saved again, well within the topic's retention.
	RewriteEvery = time.Hour
	// freshFor is how long after a look at the lane a write may begin without another.
	freshFor = time.Second
)

// ErrDeposed means that another process has claimed the lane since.
var ErrDeposed = errors.New("another ingest has taken over")

// Sink takes events, and returns once they are durable.
type Sink interface {
	Append(ctx context.Context, events ...*schemas.Event) error
}

// Term is one process's hold on a lane. It is safe for concurrent use.
type Term struct {
	lane     *Lane
	number   int64
	takeover bool
	// opened is set once a store-wide event has shown the detector this term.
	opened atomic.Bool
	// unsure is set once a write has failed, since that may yet land.
	unsure atomic.Bool
	// seen is the offset up to which the lane had no later term, at the time checked.
	seen    atomic.Int64
	checked atomic.Pointer[time.Time]
	// pulse is the last that was sent.
	pulse record
}

// Takeover reports whether the term before this one was another process's, and this one has sent nothing yet.
func (t *Term) Takeover() bool { return t.takeover && !t.opened.Load() }

// Check reads the lane, and returns ErrDeposed if the term is over.
func (t *Term) Check(ctx context.Context) error {
	began, over := time.Now(), false
	err := t.lane.current(ctx, func() {
		if over = t.lane.term > t.number; !over {
			t.seen.Store(t.lane.next)
		}
	})
	if err == nil && over {
		t.checked.Store(nil)
		return ErrDeposed
	}
	if err == nil {
		t.checked.Store(&began)
	}
	return err
}

// Held is Check, but for trusting one that has just been made.
func (t *Term) Held(ctx context.Context) error {
	if checked := t.checked.Load(); checked != nil && time.Since(*checked) < freshFor {
		return nil
	}
	return t.Check(ctx)
}

// Save returns nil only if every later term begins with this state, or a later one.
func (t *Term) Save(ctx context.Context, state any) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return t.do(ctx, func() error {
		return write(ctx, t.lane.topology, t.lane.name, record{Format: format, Term: t.number, Seen: t.seen.Load(), At: time.Now().UTC(), State: text})
	})
}

// Append stamps one store's events with the term. It returns nil only if they
// are on the log ahead of all of any later term, and so count.
func (t *Term) Append(ctx context.Context, sink Sink, events ...*schemas.Event) error {
	if len(events) == 0 {
		return nil
	}
	if !t.opened.Load() && events[0].Type.Keyed() {
		// This changes no setting, and goes to every partition.
		opening := &schemas.Event{Type: schemas.TypeStore, Store: events[0].Store, Settings: &schemas.Settings{}}
		events = append([]*schemas.Event{opening}, events...)
	}
	for _, e := range events {
		e.Stamp.Term = t.number
	}
	err := t.do(ctx, func() error { return sink.Append(ctx, events...) })
	if err == nil {
		t.opened.Store(true)
	}
	return err
}

func (t *Term) do(ctx context.Context, write func() error) error {
	if err := t.Held(ctx); err != nil {
		return err
	}
	if err := write(); err != nil {
		t.unsure.Store(true)
		return err
	}
	return t.Check(ctx)
}

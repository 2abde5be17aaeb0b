package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// tailSpan is how many records are read first. Each further try reads four times as many.
	tailSpan = 1024
	// termSpread keeps two claims that are made at once from having one term.
	termSpread = 1 << 20
)

// Lane is the records of one feed. A record counts unless one of a later term
// is before it, so all readers agree on what a deposed writer wrote too late.
// It is safe for concurrent use.
type Lane struct {
	topology    topology.Topology
	topic, name string

	// turn admits one goroutine to the rest.
	turn chan struct{}
	// next is the offset to read, or -1 before the first reading.
	next int64
	// term is the latest, and saved is the last save that counts, at the offset savedAt.
	term, savedAt int64
	saved, pulse  record
	// own is this process's last term.
	own *Term
}

// NewLane reads nothing yet. Lanes of different kinds have nothing in common.
func NewLane(t topology.Topology, kind, store string) *Lane {
	return &Lane{topology: t, topic: t.Name(topology.Feeds), name: kind + "/" + store, turn: make(chan struct{}, 1), next: -1}
}

// Saved is a lane's state. The zero value says that there is none.
type Saved struct {
	State json.RawMessage
	At    time.Time
	// Pulse is when a holder last said that it is alive, and Ready what it said of its feed.
	Pulse time.Time
	Ready bool
	// Rival means that this was a process that has deposed ours.
	Rival bool
}

func (l *Lane) summary() Saved {
	return Saved{
		State: l.saved.State, At: l.saved.At, Pulse: l.pulse.At, Ready: l.pulse.Ready != nil && *l.pulse.Ready,
		Rival: l.own != nil && l.pulse.Term > l.own.number,
	}
}

// Read returns the state as it is now.
func (l *Lane) Read(ctx context.Context) (saved Saved, err error) {
	err = l.current(ctx, func() { saved = l.summary() })
	return saved, err
}

// Claim deposes whoever held the lane. What they saved up to then is in the
// result. A process that nobody has deposed keeps its term, unless it may have a write under way.
func (l *Lane) Claim(ctx context.Context) (term *Term, saved Saved, err error) {
	var last int64
	var own *Term
	if err := l.current(ctx, func() { last, own = l.term, l.own }); err != nil {
		return nil, saved, err
	}
	if term = own; own == nil || own.number != last || own.unsure.Load() {
		// The clock keeps terms growing when the records have expired.
		now, err := l.topology.Log.Now(ctx)
		if err != nil {
			return nil, saved, err
		}
		term = &Term{lane: l, number: max(now.UnixNano(), last) + 1 + rand.Int64N(termSpread)}
		term.takeover = last != 0 && (own == nil || own.number != last || own.Takeover())
		if err := write(ctx, l.topology, l.name, record{Format: format, Term: term.number, At: now.UTC()}); err != nil {
			return nil, saved, err
		}
	}
	err = l.current(ctx, func() { last, l.own, saved = l.term, term, l.summary() })
	if err == nil && last != term.number {
		err = ErrDeposed
	}
	return term, saved, err
}

// current calls look once the lane has been read to its end.
func (l *Lane) current(ctx context.Context, look func()) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := streams.ErrOutOfRange
	if l.next >= 0 {
		err = l.readOn(ctx)
	}
	if errors.Is(err, streams.ErrOutOfRange) {
		err = l.readTail(ctx)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", l.topic, err)
	}
	look()
	return nil
}

// readTail goes back until it has a save, and all that came after its writer last looked.
func (l *Lane) readTail(ctx context.Context) error {
	for span := int64(tailSpan); ; span *= 4 {
		l.next = -1
		start, end, err := l.topology.Log.Bounds(ctx, l.topic, 0)
		if err != nil {
			return err
		}
		from := max(start, end-span)
		l.next, l.term, l.saved, l.pulse = from, 0, record{}, record{}
		if err := l.readOn(ctx); err != nil {
			l.next = -1
			return err
		}
		if from == start || l.saved.State != nil && from <= l.saved.Seen && l.saved.Seen <= l.savedAt {
			return nil
		}
	}
}

func (l *Lane) readOn(ctx context.Context) error {
	for {
		batch, err := l.topology.Log.Fetch(ctx, l.topic, 0, l.next, 0)
		if err != nil {
			return err
		}
		for _, r := range batch.Records {
			if err := l.take(r); err != nil {
				return err
			}
		}
		if l.next = batch.Next; batch.Next >= batch.End {
			return nil
		}
	}
}

func (l *Lane) take(r streams.Record) error {
	if string(r.Key) != l.name {
		return nil
	}
	v, err := decode(l.topic, r)
	if err != nil || v.Term < max(l.term, 1) {
		return err
	}
	if l.term = v.Term; v.State != nil {
		l.saved, l.savedAt = v, r.Offset
	} else if v.Ready != nil {
		l.pulse = v
	}
	return nil
}

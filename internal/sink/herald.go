package sink

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// gather is how long a shift waits, so that a notice has the size of a burst, and a retraction can overtake it.
	gather = 5 * time.Second
	// catchUpWait limits the wait for the book and for the answers. A page must not wait for a flood to be filed.
	catchUpWait = 2 * time.Second
	// history is the age of the ended incidents that an empty topic is not told of.
	history   = time.Hour
	shiftPage = 500
)

// herald writes the book's shifts to the notices topic. Its place is the last record there.
type herald struct {
	*Role
	book       *incident.Book
	deployment string
	// audience is nil if there is no sink, since it reads every answer.
	audience *view.View
	// behind is when it last failed to catch up.
	behind time.Time

	board *board
	next  int64
	done  uint64
	// horizon is the time before which an incident that has ended is history.
	horizon schemas.Time
}

// Herald writes the notices until ctx ends. One reconciler at a time should run
// it; a second only writes repeats. Its failures stop nothing else.
func (r *Role) Herald(ctx context.Context, book *incident.Book) {
	h := &herald{Role: r, book: book}
	var running sync.WaitGroup
	defer running.Wait()
	if len(r.sinks) > 0 {
		h.audience = view.NewAudience(r.topology, r.dir)
		running.Go(func() { r.persist(ctx, "count who was served", h.audience.Run) })
	}
	r.persist(ctx, "write the notices", h.run)
}

func (h *herald) run(ctx context.Context) error {
	if err := h.resume(ctx); err != nil {
		return err
	}
	for {
		changed := h.book.Changed()
		shifts, _, err := h.book.Shifts(h.done, shiftPage)
		for i := 0; err == nil && i < len(shifts); i++ {
			err = h.tell(ctx, shifts[i])
		}
		if err != nil {
			return err
		}
		if len(shifts) == 0 {
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

func (h *herald) resume(ctx context.Context) error {
	id, err := incident.Identity(ctx, h.topology)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(id.Log + " " + id.Topic))
	start, end, err := bounds(ctx, h.topology)
	if err != nil {
		return err
	}
	if h.board, err = loadBoard(ctx, h.topology, start, end, func(_, _ *record) {}); err != nil {
		return err
	}
	if h.deployment, h.next, h.done = fmt.Sprintf("%x", sum[:6]), end, h.board.shift; h.done == 0 {
		h.horizon = schemas.TimeOf(time.Now().Add(-history))
	}
	if err := h.book.CatchUp(ctx, h.topology); err != nil {
		return err
	}
	_, latest, err := h.book.Shifts(h.done, 1)
	if err == nil && latest < h.done {
		err = fmt.Errorf("the notices are of %d changes of incidents, and the plans have only %d; restore both topics from one backup, or delete the notices", h.done, latest)
	}
	return err
}

func (h *herald) tell(ctx context.Context, s *incident.Shift) error {
	// A clock that ran ahead must not hold a page up.
	if wait := min(time.Until(s.At.Add(h.gather).Time()), h.gather); wait > 0 {
		if err := pause.For(ctx, wait); err != nil {
			return err
		}
		soon(ctx, func(ctx context.Context) error { return h.book.CatchUp(ctx, h.topology) })
	}
	now, err := h.book.Standing(s.Incident)
	if err != nil {
		return err
	}
	if r, as := h.news(s, now); r != nil {
		r.Shift, r.At, r.Since = s.Number, s.At, h.board.since()
		if err := h.describe(ctx, r, as); err != nil {
			return err
		}
		if err := h.post(ctx, r); err != nil {
			return err
		}
	}
	h.done = s.Number
	return nil
}

// news begins the record of a shift, and says which state of the incident it is to show. It is nil if nobody need hear.
func (h *herald) news(s *incident.Shift, now *incident.Standing) (*record, *incident.Standing) {
	told, deadline := h.board.open[s.Incident].record, s.At.Add(h.gather)
	switch {
	case s.Way == incident.Closed:
		if told == nil || now != nil && now.Opened >= s.At && now.Opened <= deadline && now.Ended != s.At {
			return nil, nil // It opened again at once.
		}
		return &record{Way: incident.Closed, round: told.round}, s.Final
	case now == nil:
		return nil, nil
	case told != nil:
		sameStores := told.Everywhere || maps.EqualFunc(told.Stores, now.Stores, func(int, int) bool { return true })
		if sameStores && told.Severity == now.Severity {
			return nil, nil
		}
		return &record{Way: incident.Widened, round: told.round}, now
	case s.Way != incident.Opened, now.Ended != 0 && now.Ended < h.horizon:
		return nil, nil
	case now.Retracted && now.Opened == s.At && now.Ended != 0 && now.Ended <= deadline:
		slog.Info("no sink is told of an incident that was retracted at once", "incident", s.Incident)
		return nil, nil
	}
	return &record{Way: incident.Opened, round: round{h.deployment, s.Number, s.At, s.Again}}, now
}

// post reads the record back, with any of another herald's, so that its board is the sinks'.
func (h *herald) post(ctx context.Context, r *record) error {
	if err := write(ctx, h.topology, r); err != nil {
		return err
	}
	_, end, err := bounds(ctx, h.topology)
	if err == nil {
		err = read(ctx, h.topology, h.next, end, func(offset int64, r *record) { h.board.apply(offset, r) })
	}
	h.next = end
	return err
}

// soon reports whether await worked within catchUpWait.
func soon(ctx context.Context, await func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	return await(ctx) == nil
}

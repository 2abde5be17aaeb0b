package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// sendTimeout is how long a request may take before the pipeline counts as down.
	sendTimeout = 8 * time.Second
	// drainTime is how long one turn may spend on the spool.
	drainTime = 2 * time.Second
	// restFactor keeps a pipeline that hangs from slowing every call: after a
	// failure none is tried for this many times as long as it took.
	restFactor = 5

	maxRequestEvents = 1000
	maxRequestValues = 8 << 20
)

var errDraining = errors.New("the spool is still being sent")

// link delivers events in order: straight to the pipeline, or else through the
// spool. Its caller has the lock.
type link struct {
	agent, feed *client.Client
	spool       spool
	limit       int64

	// down is nil if the pipeline has every event so far, and otherwise says why not.
	down      error
	restUntil time.Time
	warned    bool
}

// catchUp begins a turn, by sending what any proxy has spooled.
func (l *link) catchUp(ctx context.Context) error {
	if time.Now().Before(l.restUntil) {
		return nil
	}
	l.down = errDraining
	paths, err := l.spool.segments()
	if err != nil {
		return err
	}
	began := time.Now()
	for _, path := range paths {
		if time.Since(began) > drainTime {
			return nil
		}
		events, err := readSegment(path)
		if err != nil {
			return err
		}
		if _, unsent := l.send(ctx, events); len(unsent) > 0 {
			return nil
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	l.down = nil
	return nil
}

// deliver makes events durable, on the log or in the spool.
func (l *link) deliver(ctx context.Context, events []*schemas.Event) error {
	for _, e := range events {
		e.ID = rand.Text()
	}
	if l.down == nil {
		// In the spool, a lease that was refused would block it even once --writer is mended.
		if _, events = l.send(ctx, events); denied(l.down) && events[0].Type == schemas.TypeLease {
			return l.down
		}
	}
	return l.spool.add(events)
}

// room refuses new work while the spool is full. Work that has begun may always finish.
func (l *link) room() error {
	if l.down == nil {
		return nil
	}
	size, err := l.spool.size()
	if err == nil && size >= l.limit {
		err = fmt.Errorf("memvigil is unavailable and the spool is at its limit of %d KiB: %w", l.limit>>10, l.down)
	}
	return err
}

// send stops at the first failure, and returns what is left.
func (l *link) send(ctx context.Context, events []*schemas.Event) (answers []schemas.Answer, unsent []*schemas.Event) {
	for len(events) > 0 {
		n, began := l.batch(events), time.Now()
		attempt, cancel := context.WithTimeout(ctx, sendTimeout)
		got, err := l.speaker(events[0]).Send(attempt, events[:n]...)
		if cancel(); err != nil {
			l.failed(err, time.Since(began))
			return answers, events
		}
		if l.warned {
			l.warned = false
			slog.Info("the pipeline is back")
		}
		answers, events = append(answers, got...), events[n:]
	}
	return answers, nil
}

func (l *link) failed(err error, took time.Duration) {
	l.down, l.restUntil = err, time.Now().Add(restFactor*took)
	if !l.warned && !errors.Is(err, context.Canceled) {
		l.warned = true
		slog.Warn("the pipeline is unavailable", "error", err)
	}
}

// batch returns how many of the events go in the next request.
func (l *link) batch(events []*schemas.Event) (n int) {
	for values := 0; n < min(len(events), maxRequestEvents) && values < maxRequestValues && l.speaker(events[n]) == l.speaker(events[0]); n++ {
		values += len(events[n].Value)
	}
	return n
}

func (l *link) speaker(e *schemas.Event) *client.Client {
	switch e.Type {
	case schemas.TypeIntent, schemas.TypeAck, schemas.TypeAbort, schemas.TypeRead, schemas.TypeLease:
		return l.agent
	default:
		return l.feed
	}
}

// denied tells a wrong token or certificate, which waiting will not mend, from an outage.
func denied(err error) bool {
	refused, ok := errors.AsType[*client.RefusedError](err)
	return errors.Is(err, client.ErrTLS) || ok && (refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden)
}

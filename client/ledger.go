package client

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// reportGrace is how long a write's outcome is still sent after its context ends.
const reportGrace = 2 * time.Second

// ledger runs write between its intent and its ack or abort. After an error
// that leaves the outcome open, it sends nothing.
func (c *Client) ledger(ctx context.Context, intent schemas.Event, write func() (version *int64, err error)) error {
	intent.WriteID = rand.Text()
	if err := errors.Join(ctx.Err(), intent.Validate()); err != nil {
		return because(ErrNotWritten, err)
	}
	outcome := &schemas.Event{Type: schemas.TypeAbort, Store: intent.Store, Key: intent.Key, WriteID: intent.WriteID}
	if _, err := c.Send(ctx, &intent); err != nil {
		c.withdraw(ctx, outcome, err)
		return because(ErrNotWritten, err)
	}
	version, err := write()
	outcome.At = schemas.TimeOf(time.Now())
	switch {
	case err == nil:
		outcome.Type, outcome.Version = schemas.TypeAck, version
		return because(ErrUnacknowledged, c.report(ctx, outcome))
	case errors.Is(err, ErrNotWritten):
		return errors.Join(err, c.report(ctx, outcome))
	}
	return err
}

// report outlives ctx a little: what has happened to the store cannot be cancelled.
func (c *Client) report(ctx context.Context, outcome *schemas.Event) error {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(reportGrace, cancel) })()
	_, err := c.Send(longer, outcome)
	return err
}

// withdraw tries once to abort an intent that may be logged although sending
// it failed. Left open, it would excuse the same change by someone else.
func (c *Client) withdraw(ctx context.Context, abort *schemas.Event, cause error) {
	if refused, ok := errors.AsType[*RefusedError](cause); ok && refused.Status < 500 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportGrace)
	defer cancel()
	once := *c
	once.retryFor = 0
	_, _ = once.Send(ctx, abort) // The caller has the first error.
}

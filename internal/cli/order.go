package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/pause"
)

const (
	orderWait = 5 * time.Minute
	// stallWait is how long all that is pending may be waiting before the command gives up on it.
	// After as long with no progress at all, it says that the request is durable.
	stallWait = 5 * time.Second
	// progressEvery is the least time between two lines of progress.
	progressEvery = 2 * time.Second
)

var incidentID = regexp.MustCompile(`^inc-[0-9]+$`)

// Noting is the flags of a command that changes something.
type Noting struct {
	Note string `placeholder:"TEXT" help:"Your own words for the record, such as a ticket. They are kept for ever, so name nobody."`
	Output
	Remote
}

// Ordering is the flags of a command that the reconciler carries out.
type Ordering struct {
	Wait *time.Duration `placeholder:"DURATION" help:"How long to wait for the outcome (default: 5m, or 30s to accept one key). The request stands when the wait ends."`
	All  bool           `help:"Cut no list short."`
	Noting
}

func (o *Ordering) wait(otherwise time.Duration) time.Duration {
	if o.Wait == nil {
		return otherwise
	}
	return *o.Wait
}

// askFor reads the arguments ID, or STORE and KEY.
func askFor(op, subject string, key *string) (ingest.Ask, error) {
	if key == nil && incidentID.MatchString(subject) {
		return ingest.Ask{Op: op, Incident: subject}, nil
	}
	asked := ingest.Ask{Op: op, Store: subject, Key: key}
	if key == nil && subject != "" {
		return asked, fmt.Errorf(`expected "<key>" after the store %s, or else an incident's id, such as inc-7`, word(subject))
	}
	return asked, nil
}

// order makes a request, waits for it, and reports each key.
func (o *Ordering) order(ctx context.Context, console *Console, asked ingest.Ask) error {
	asked.ID, o.note = rand.Text(), o.Note
	var progress incident.Progress
	if err := o.call(ctx, console, "/v1/requests", asked, &progress); err != nil {
		return err
	}
	err := o.await(ctx, console, &progress)
	if err == nil {
		err = o.report(ctx, console, asked, progress)
	}
	if _, told := errors.AsType[unfinished](err); err != nil && !told {
		return fmt.Errorf(`request %s is logged and will be carried out, but its outcome is not known: %w; see "memvigil incidents"`, asked.ID, err)
	}
	return err
}

// unfinished is the error of a request whose outcome has been printed.
type unfinished string

func (u unfinished) Error() string { return string(u) }

// await follows a request until it is over, can go no further for now, or the wait ends.
func (o *Ordering) await(ctx context.Context, console *Console, p *incident.Progress) error {
	began := time.Now()
	moved, told, warned := began, began, false
	for p.Pending > 0 && time.Since(began) < o.wait(orderWait) {
		_ = pause.For(ctx, acceptPoll)
		before := *p
		if err := o.poll(ctx, console, p); ctx.Err() != nil || isFinal(err) || (err != nil && time.Since(moved) > patience) {
			return errors.Join(err, ctx.Err())
		}
		switch stalled := time.Since(moved) > stallWait; {
		case p.Pending != before.Pending || p.Waiting != before.Waiting || p.Items != before.Items:
			if moved = time.Now(); p.Pending > 0 && time.Since(told) > progressEvery {
				told = moved
				fmt.Fprintf(console.Err, "%d of %d done, %d waiting, %d failed\n", max(p.Items-p.Pending, 0), p.Items, p.Waiting, p.Failed)
			}
		case stalled && p.Waiting >= p.Pending:
			return nil
		case stalled && !warned:
			warned = true
			fmt.Fprintf(console.Err, "Nothing has moved for %s, so perhaps no reconciler is running. %s\n", stallWait, durable)
		}
	}
	return nil
}

const durable = "The request is durable, and will be carried out whether or not this command waits."

// poll leaves p as it was if it fails: the server may be restarting.
func (o *Ordering) poll(ctx context.Context, console *Console, p *incident.Progress) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	var now incident.Progress
	err := o.call(ctx, console, "/v1/requests/"+p.ID, nil, &now)
	if err == nil {
		*p = now
	}
	return err
}

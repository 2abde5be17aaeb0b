package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

const acceptPoll = 100 * time.Millisecond

// Accept closes a key's findings.
type Accept struct {
	Store string        `arg:"" help:"The store."`
	Key   string        `arg:"" help:"The key. Put -- before one that begins with a hyphen."`
	Wait  time.Duration `default:"30s" help:"How long to wait for the findings to close."`
	Output
	Remote
}

// Help implements kong.HelpProvider.
func (*Accept) Help() string {
	return `What the store holds now becomes what is expected, and agents are served it. So look at it first, or put it right. The command prints each finding that closed. If none is open, it changes nothing.

Example:

  memvigil accept mem user.prefs`
}

// Run implements the command.
func (c *Accept) Run(ctx context.Context, console *Console) error {
	resolve := &schemas.Event{Type: schemas.TypeResolve, Store: c.Store, Key: c.Key, Action: "accept"}
	if err := resolve.Validate(); err != nil {
		return err
	}
	server, err := c.connect()
	if err != nil {
		return err
	}
	key := keyFindings{server: server, query: client.Query{Store: c.Store, Key: c.Key}, open: map[string]bool{}}
	if err := key.update(ctx, func(client.Entry) error { return nil }); err != nil {
		return advise(err)
	}
	// Sent now, a resolve could only close a finding that nobody has seen yet.
	if len(key.open) == 0 {
		fmt.Fprintf(console.Err, "No finding is open on %s %s, so nothing was accepted.\n", word(c.Store), word(c.Key))
		return nil
	}
	if _, err := server.Send(ctx, resolve); err != nil {
		return advise(err)
	}
	err = key.awaitClosed(ctx, c.Wait, func(entry client.Entry) error { return c.printEntry(console.Out, entry) })
	if err != nil {
		return fmt.Errorf("the acceptance is logged, and need not be repeated, but %w", err)
	}
	return nil
}

// keyFindings follows which findings of one key are open.
type keyFindings struct {
	server *client.Client
	query  client.Query
	open   map[string]bool
}

// update reads the verdicts since its last call.
func (k *keyFindings) update(ctx context.Context, closed func(client.Entry) error) error {
	for entry, err := range k.server.Verdicts(ctx, k.query) {
		if err != nil {
			return err
		}
		k.query.Cursor = entry.Cursor
		switch v := entry.Verdict; {
		case v.Kind == schemas.KindCleared:
			delete(k.open, v.Finding)
			if err := closed(entry); err != nil {
				return err
			}
		case v.Finding != "":
			k.open[v.Finding] = true
		}
	}
	return nil
}

func (k *keyFindings) awaitClosed(ctx context.Context, wait time.Duration, closed func(client.Entry) error) error {
	for deadline := time.Now().Add(wait); ; pause(ctx, acceptPoll) {
		switch err := k.update(ctx, closed); {
		case err != nil:
			return fmt.Errorf("its outcome is not known: %w", err)
		case len(k.open) == 0:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("after %s the key still has %s; the detector may be down or behind, or the key has changed again",
				wait, count(len(k.open), "open finding"))
		}
	}
}

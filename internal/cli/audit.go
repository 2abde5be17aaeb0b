package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/pause"
)

// verdictSkew is how far before an audit's time its verdict is looked for.
const verdictSkew = time.Hour

// Audit judges a store against a baseline.
type Audit struct {
	Store    string        `arg:"" help:"The store."`
	Baseline string        `default:"default" placeholder:"NAME" help:"The baseline to judge against (default: default)."`
	Wait     time.Duration `default:"5m" help:"How long to wait for the verdict, after the scan."`
	RootSource
	Output
	Remote
}

// Help implements kong.HelpProvider.
func (*Audit) Help() string {
	return `The server scans a Postgres store itself. Any other needs --rows or --root. The exit status is 0 only if the audit passed, which is leave to use the store and says nothing of whether its contents are true.

Examples:

  memvigil audit mem
  memvigil audit notes --baseline release-7 --rows notes.jsonl
  memvigil audit vectors --root "$(vectors-admin root)" --format json`
}

// Run implements the command.
func (c *Audit) Run(ctx context.Context, console *Console) error {
	server, err := c.connect()
	if err != nil {
		return err
	}
	sent, err := c.submit(ctx, &c.Remote, console, "/v1/audit", url.Values{"store": {c.Store}, "baseline": {c.Baseline}})
	if err != nil {
		return err
	}
	entry, err := c.await(ctx, server, sent, warnUnprotected(console.Err))
	if err != nil {
		return fmt.Errorf("the audit is logged as %s, but its outcome is not known: %w", word(sent.ID), err)
	}
	v := &entry.Verdict
	if err := c.print(console.Out, listed(entry), func() string { return auditText(v, sent.At) }); err != nil {
		return err
	}
	if v.Kind != model.AuditPassed.Name {
		return errors.New("the audit failed: " + v.Reason)
	}
	return nil
}

// await knows its verdict by the event's id: other audits may have the same root.
func (c *Audit) await(ctx context.Context, server *client.Client, sent ingest.AuditReceipt, unprotected func(string)) (client.Entry, error) {
	query := client.Query{
		Store: c.Store, Kind: model.AuditPassed.Name + "," + model.AuditFailed.Name,
		Since: sent.At.Time().Add(-verdictSkew), Unprotected: unprotected,
	}
	for deadline := time.Now().Add(c.Wait); ; _ = pause.For(ctx, acceptPoll) {
		failure := fmt.Errorf("no verdict came within %s; the detector may be down or behind", c.Wait)
		for entry, err := range server.Verdicts(ctx, query) {
			if err != nil {
				failure = err
				break
			}
			if query.Cursor = entry.Cursor; entry.Verdict.Evidence.Fields()["audit"] == sent.ID {
				return entry, nil
			}
		}
		if query.Unprotected = nil; ctx.Err() != nil || isFinal(failure) || time.Now().After(deadline) {
			return client.Entry{}, advise(failure)
		}
	}
}

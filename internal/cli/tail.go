package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const reconnectPause = time.Second

// Tail prints verdicts as they come.
type Tail struct {
	Store    string   `placeholder:"STORE" help:"Only this store."`
	Key      string   `placeholder:"KEY" help:"Only this key."`
	Kind     []string `placeholder:"KIND" help:"Only these kinds, such as divergence,cleared."`
	Severity []string `placeholder:"SEVERITY" enum:"info,warning,critical" help:"Only these severities: info, warning, critical."`
	Since    moment   `placeholder:"WHEN" help:"Only from this time on: RFC 3339, or how long ago, such as 2h. 0s is now."`
	Cursor   string   `placeholder:"CURSOR" help:"Go on after the JSON line that had this cursor."`
	Limit    uint32   `placeholder:"N" help:"Stop after this many."`
	Follow   bool     `short:"f" default:"true" negatable:"" help:"Wait for new verdicts (the default)."`
	Output
	Remote
}

// Help implements kong.HelpProvider.
func (*Tail) Help() string {
	return `It starts with the oldest verdict. If the connection drops, it goes on where it left off, with no gap and no repeat.

Examples:

  memvigil tail
  memvigil tail --severity warning,critical --since 1h
  memvigil tail --store mem --key user.prefs --no-follow --format json`
}

// Run implements the command.
func (c *Tail) Run(ctx context.Context, console *Console) error {
	server, err := c.connect()
	if err != nil {
		return err
	}
	t := tailer{server: server, output: c.Output, w: console.Out, query: client.Query{
		Store: c.Store, Key: c.Key, Kind: strings.Join(c.Kind, ","), Severity: strings.Join(c.Severity, ","),
		Since: c.Since.at, Cursor: c.Cursor, Limit: int(c.Limit), Unprotected: warnUnprotected(console.Err),
		Warn: warnOf(console.Err),
	}}
	// The first listing does not follow, so that a wrong address is an error
	// and not an endless wait.
	if err = t.list(ctx); err == nil && c.Follow {
		err = t.follow(ctx)
	}
	if c.Follow && ctx.Err() != nil {
		return nil
	}
	return advise(err)
}

// tailer keeps its query at the place that it has reached.
type tailer struct {
	server *client.Client
	output Output
	w      io.Writer
	query  client.Query
	// done is set at the limit, or when the output cannot be written.
	done bool
}

func (t *tailer) list(ctx context.Context) error {
	for entry, err := range t.server.Verdicts(ctx, t.query) {
		if err != nil {
			return err
		}
		err = t.output.printEntry(t.w, entry)
		if t.done = err != nil || t.query.Limit == 1; t.done {
			return err
		}
		t.query.Cursor, t.query.Limit = entry.Cursor, max(t.query.Limit-1, 0)
	}
	return nil
}

func (t *tailer) follow(ctx context.Context) (err error) {
	t.query.Follow, t.query.Unprotected = true, nil
	for !t.done {
		if err = t.list(ctx); t.done || ctx.Err() != nil || isFinal(err) {
			break
		}
		slog.Warn("no verdicts are coming through; connecting again", "error", err)
		_ = pause.For(ctx, reconnectPause)
	}
	return err
}

// isFinal reports whether the server would refuse the same request again.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*client.RefusedError](err)
	return errors.Is(err, client.ErrTLS) || ok && refused.Status < http.StatusInternalServerError && refused.Status != http.StatusTooManyRequests
}

// moment is a flag that takes a time, or a duration for that long ago.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) error {
	if ago, err := time.ParseDuration(string(text)); err == nil && ago >= 0 {
		m.at = time.Now().Add(-ago)
		return nil
	}
	at, err := schemas.ParseTime(string(text))
	if err != nil {
		return fmt.Errorf("neither a duration, such as 48h, nor a time: %w", err)
	}
	m.at = at.Time()
	return nil
}

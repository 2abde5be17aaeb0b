package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// Classification is what trust and distrust have in common.
type Classification struct {
	Source string `arg:"" help:"A source, or the start of several and then *. Quote the * from the shell."`
	Since  moment `placeholder:"WHEN" help:"Only its writes from this time on: RFC 3339, or how long ago, such as 48h."`
	Until  moment `placeholder:"WHEN" help:"Only its writes before this time."`
	DryRun bool   `help:"Change nothing, and list the entries that would be affected."`
	Output
	Remote
}

// Distrust withholds what came from a source.
type Distrust struct{ Classification }

// Help implements kong.HelpProvider.
func (*Distrust) Help() string {
	return `It reaches every entry that the source wrote, and everything derived from those, in all stores. Without --until it covers future writes too. "memvigil trust" undoes it.

Examples:

  memvigil distrust tool:search --dry-run
  memvigil distrust 'web:*' --since 2026-03-01T00:00:00Z --until 48h`
}

// Run implements the command.
func (c *Distrust) Run(ctx context.Context, console *Console) error {
	return c.run(ctx, console, false)
}

// Trust vouches for a source.
type Trust struct{ Classification }

// Help implements kong.HelpProvider.
func (*Trust) Help() string {
	return `It releases what only this source's distrust withheld. A trusted source also attests its writes, so that they can pass an audit and correct others.

Examples:

  memvigil trust user
  memvigil trust 'web:*' --since 1h --dry-run`
}

// Run implements the command.
func (c *Trust) Run(ctx context.Context, console *Console) error { return c.run(ctx, console, true) }

// Validate is called by kong.
func (c *Classification) Validate() error {
	if !c.Until.at.IsZero() && !c.Until.at.After(c.Since.at) {
		return errors.New("--until must be later than --since")
	}
	return nil
}

func (c *Classification) run(ctx context.Context, console *Console, trusted bool) error {
	e := &schemas.Event{Type: schemas.TypeTrust, Source: []string{c.Source}, Trusted: trusted, Since: c.Since.instant(), Until: c.Until.instant()}
	if err := e.Validate(); err != nil {
		return err
	}
	if strings.Contains(strings.TrimSuffix(c.Source, "*"), "*") {
		fmt.Fprintln(console.Err, "Warning: only a * at the end is a wildcard; any other stands for itself.")
	}
	if c.DryRun {
		return c.dryRun(ctx, console, e)
	}
	server, err := c.connect()
	if err != nil {
		return err
	}
	if _, err := server.Send(ctx, e); err != nil {
		return advise(err)
	}
	return c.print(console.Out, e, func() string { return doneText(e) })
}

func doneText(e *schemas.Event) string {
	text, effect, kinds := "Distrusted ", "withholds its entries and all that was derived from them", "untrusted_source,tainted"
	if e.Trusted {
		text, effect, kinds = "Trusted ", "releases what only its distrust withheld", schemas.KindCleared
	}
	if text += word(e.Source[0]); e.Since != 0 || e.Until != 0 {
		text += " for its writes"
	}
	if e.Since != 0 {
		text += " from " + e.Since.String()
	}
	if e.Until != 0 {
		text += " before " + e.Until.String()
	}
	return fmt.Sprintf("%s. That is logged, and the detector now %s. To watch it spread:\n\n  memvigil tail --kind %s --since 5m\n  memvigil quarantine list",
		text, effect, kinds)
}

func (c *Classification) dryRun(ctx context.Context, console *Console, e *schemas.Event) error {
	query := url.Values{"source": e.Source, "trusted": {strconv.FormatBool(e.Trusted)}}
	for name, at := range map[string]schemas.Time{"since": e.Since, "until": e.Until} {
		if at != 0 {
			query.Set(name, at.String())
		}
	}
	out := bufio.NewWriter(console.Out)
	var totals *view.Totals
	err := c.lineage(ctx, console, "/v1/trust/dry-run", query, func(l *view.Line) error {
		if totals = l.Totals; totals != nil {
			return nil
		}
		return c.print(out, l, func() string { return effectText(l) })
	})
	if err = errors.Join(err, out.Flush()); totals != nil {
		format := "Dry run, so nothing has changed. It would withhold %s, besides %d withheld already.%s\n"
		if e.Trusted {
			format = "Dry run, so nothing has changed. It would release %s, and leave %d withheld for another cause.%s\n"
		}
		fmt.Fprintf(console.Err, format, entries(totals.Entries), totals.Unchanged, hiddenText(totals))
	}
	return err
}

func effectText(l *view.Line) string {
	text := fmt.Sprintf("%-16s  %s", word(l.Why), refText(l.Ref))
	switch {
	case l.Via != nil && l.Indirect:
		return text + "  indirectly through " + refText(*l.Via)
	case l.Via != nil:
		return text + "  through " + refText(*l.Via)
	default:
		return strings.TrimSpace(text + "  " + writesText(l))
	}
}

// instant is zero if the flag was not given.
func (m moment) instant() schemas.Time {
	if m.at.IsZero() {
		return 0
	}
	return schemas.TimeOf(m.at)
}

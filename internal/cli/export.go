package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/internal/backtest"
)

// Export writes the log as JSON Lines.
type Export struct {
	LogPlace
	Stretch
	Format string `enum:"json" default:"json" hidden:"" help:"An export is always JSON Lines."`
}

// Help implements kong.HelpProvider.
func (*Export) Help() string {
	return `It reads Kafka, or the embedded log of a data folder, running or not, and writes to standard output. The events before --since are written too, since the findings depend on them, and "memvigil replay" then shows only the stretch. Sealed names stay sealed.

Examples:

  memvigil export --config memvigil.yaml > all.jsonl
  memvigil export --since 48h --until 24h | gzip > yesterday.jsonl.gz`
}

// Validate is called by kong.
func (c *Export) Validate() error { return c.check() }

// Run implements the command.
func (c *Export) Run(ctx context.Context, console *Console) error {
	surviveClosedPipe()
	progress := new(backtest.Progress)
	stop := showProgress(console.Err, progress)
	err := c.write(ctx, console, progress)
	stop()
	switch {
	case ctx.Err() != nil:
		return stoppedError("the log", progress)
	case err == nil && progress.First() != 0 && progress.First() < c.Since.instant():
		fmt.Fprintf(console.Err, "The export goes back to %s: the findings of the stretch depend on what came before it.\n", progress.First().Time().Format(textTime))
	}
	return err
}

func (c *Export) write(ctx context.Context, console *Console, progress *backtest.Progress) error {
	log, err := c.openLog(ctx, console)
	if err != nil {
		return err
	}
	return errors.Join(backtest.Export(ctx, log.Log, c.window(), log.sealedBy, console.Out, progress), log.close())
}

package cli

import (
	"context"
	"log/slog"

	"github.com/memvigil/memvigil/internal/demo"
)

// Demo tells the story on a scratch pipeline.
type Demo struct{}

// Help implements kong.HelpProvider.
func (Demo) Help() string {
	return `It needs nothing else installed, and leaves nothing behind.

Example:

  memvigil demo`
}

// Run implements the command.
func (Demo) Run(ctx context.Context, console *Console, globals *Globals) error {
	// The pipeline's own news, and its warning of each store without an owner, would break into the story.
	if globals.LogLevel == "info" {
		globals.LogLevel = "error"
		slog.SetDefault(globals.logger(console.Err))
	}
	return demo.Run(ctx, console.Out)
}

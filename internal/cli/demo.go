package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/memvigil/memvigil/internal/demo"
)

// Demo tells the story on a scratch pipeline.
type Demo struct {
	Serve  bool   `help:"Then stay up, with the web console on incidents that are still open."`
	Listen string `placeholder:"ADDRESS" help:"Where --serve listens (default: a free port on loopback)."`
}

// Help implements kong.HelpProvider.
func (Demo) Help() string {
	return `It needs nothing else installed, and leaves nothing behind.

Examples:

  memvigil demo
  memvigil demo --serve
  memvigil demo --serve --listen 127.0.0.1:8080`
}

// Validate is called by kong.
func (c Demo) Validate() error {
	if c.Listen != "" && !c.Serve {
		return errors.New("--listen needs --serve")
	}
	return nil
}

// Run implements the command.
func (c Demo) Run(ctx context.Context, console *Console, globals *Globals) error {
	// The pipeline's own news, and its warning of each store without an owner, would break into the story.
	if globals.LogLevel == "info" {
		globals.LogLevel = "error"
		slog.SetDefault(globals.logger(console.Err))
	}
	if c.Serve {
		return demo.Serve(ctx, console.Out, cmp.Or(c.Listen, demo.Loopback))
	}
	return demo.Run(ctx, console.Out)
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// Replay judges a file of events.
type Replay struct {
	File string `arg:"" help:"Events as JSON Lines or a JSON array, plain or gzipped. - is standard input."`
	Output
	Partitions int `default:"1" placeholder:"N" help:"Partitions to spread the keys over (default 1). The findings do not depend on it."`
}

// Help implements kong.HelpProvider.
func (*Replay) Help() string {
	return `It runs the detector on scratch state, with each event's "at" as the clock, and prints the verdicts and answers. A bad line is named on standard error, the rest is judged, and the exit status is 1. Like a log, a file is under version 1 of the rules until a "rules" event in it names a later one.

Examples:

  memvigil replay events.jsonl
  cat *.jsonl | memvigil replay - --format json`
}

// Validate is called by kong.
func (c *Replay) Validate() error {
	if c.Partitions < 1 || c.Partitions > config.MaxPartitions {
		return fmt.Errorf("--partitions must be from 1 to %d", config.MaxPartitions)
	}
	return nil
}

// Run implements the command.
func (c *Replay) Run(ctx context.Context, console *Console) error {
	name, in := "standard input", console.In
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		name, in = c.File, file
	}
	reader := interruptible(ctx, in)
	defer reader.Close()

	bad := 0
	err := replay.Run(ctx, reader, replay.Options{
		Partitions: c.Partitions,
		Emit:       func(m schemas.Message) error { return c.print(console.Out, m, func() string { return messageText(m) }) },
		BadLine: func(err error) {
			bad++
			fmt.Fprintln(console.Err, escape(name+": "+err.Error()))
		},
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("stopped before the end of " + name)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case bad > 0:
		return fmt.Errorf("%s: %s left out; the rest was judged", name, count(bad, "bad line"))
	}
	return nil
}

func messageText(m schemas.Message) string {
	switch m := m.(type) {
	case *schemas.Verdict:
		return verdictText(m)
	case *schemas.Answer:
		return answerText(m)
	default:
		return escape(fmt.Sprint(m))
	}
}

// interruptible lets a signal end a read that waits on a terminal or a pipe.
func interruptible(ctx context.Context, in io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

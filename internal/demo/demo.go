// Package demo tells stories on the real pipeline. Every conclusion that it
// prints is what the pipeline, or the naive check beside it, has just computed.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
)

// maxStoryTime ends a story that waits for a verdict which does not come.
const maxStoryTime = time.Minute

// Run starts all three roles on a scratch embedded log, and tells the stories on w.
func Run(ctx context.Context, w io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "memvigil-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	cfg := config.Default()
	cfg.Data, cfg.Listen, cfg.Partitions = filepath.Join(dir, "data"), "127.0.0.1:0", 4
	pipeline, err := app.Start(ctx, cfg, app.All()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pipeline.Stop()) }()
	if err := pipeline.WaitReady(ctx); err != nil {
		return err
	}
	token, err := pipeline.AdminToken()
	if err != nil {
		return err
	}
	c, err := client.New(pipeline.URL(), token)
	if err != nil {
		return err
	}
	for _, story := range []func(*stage){ledgerStory, provenanceStory, witnessStory, generationStory} {
		if err := tell(ctx, w, dir, c, story); err != nil {
			return fmt.Errorf("demo: %w", err)
		}
	}
	return nil
}

func tell(ctx context.Context, w io.Writer, dir string, c *client.Client, story func(*stage)) error {
	ctx, cancel := context.WithTimeout(ctx, maxStoryTime)
	defer cancel()
	s := &stage{ctx: ctx, out: w, dir: dir, client: c, told: map[string]bool{}}
	story(s)
	return s.err
}

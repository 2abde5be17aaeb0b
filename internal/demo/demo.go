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
	"github.com/memvigil/memvigil/internal/demo/desk"
	"github.com/memvigil/memvigil/internal/vault"
)

// maxStoryTime ends a story that waits for a verdict which does not come.
const maxStoryTime = time.Minute

// Run starts all three roles on a scratch embedded log and vault, and tells the stories on w.
func Run(ctx context.Context, w io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "memvigil-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	cfg := config.Default()
	cfg.Data, cfg.Listen, cfg.Partitions = filepath.Join(dir, "data"), "127.0.0.1:0", 4
	cfg.Vault = &config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "vault.key"), Retention: time.Hour}
	if err := vault.Init(*cfg.Vault); err != nil {
		return err
	}
	callbacks, err := startCallbacks(dir, &cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, callbacks.Close()) }()
	pipeline, err := app.Start(ctx, cfg, app.All()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pipeline.Stop()) }()
	return tellAll(ctx, pipeline, stage{out: w, dir: dir, callbacks: callbacks})
}

func tellAll(ctx context.Context, pipeline *app.App, s stage) error {
	if err := pipeline.WaitReady(ctx); err != nil {
		return err
	}
	token, err := pipeline.AdminToken()
	if err != nil {
		return err
	}
	s.desk = desk.Desk{URL: pipeline.URL(), Token: token}
	if s.client, err = client.New(pipeline.URL(), token); err != nil {
		return err
	}
	for _, story := range []func(*stage){ledgerStory, provenanceStory, witnessStory, generationStory} {
		if err := tell(ctx, s, story); err != nil {
			return fmt.Errorf("demo: %w", err)
		}
	}
	return nil
}

func tell(ctx context.Context, s stage, story func(*stage)) error {
	ctx, cancel := context.WithTimeout(ctx, maxStoryTime)
	defer cancel()
	s.ctx, s.told = ctx, map[string]bool{}
	story(&s)
	return s.err
}

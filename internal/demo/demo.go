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
	"slices"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/demo/desk"
	"github.com/memvigil/memvigil/internal/vault"
)

// maxStoryTime ends a story that waits for a verdict which does not come.
const maxStoryTime = time.Minute

// vaultRetention outlasts a demo that is left open over a weekend.
const vaultRetention = 7 * 24 * time.Hour

// Loopback is a free port that only this machine can reach.
const Loopback = "127.0.0.1:0"

// Scene is all three roles on a scratch embedded log and vault.
type Scene struct {
	// URL is the server's, and Token its admin token.
	URL, Token string

	pipeline *app.App
	stage    stage
	closers  []func() error
}

// Run tells the stories on w.
func Run(ctx context.Context, w io.Writer) (err error) {
	scene := &Scene{}
	defer func() { err = errors.Join(err, scene.Close()) }()
	if err := scene.start(ctx, Loopback, stores); err != nil {
		return err
	}
	return scene.tell(ctx, w, stories...)
}

var stories = []func(*stage){ledgerStory, provenanceStory, witnessStory, generationStory}

// Close stops everything, and deletes the scratch folder.
func (c *Scene) Close() (err error) {
	for _, stop := range slices.Backward(c.closers) {
		err = errors.Join(err, stop())
	}
	c.closers = nil
	return err
}

func (c *Scene) atClose(stop func() error) { c.closers = append(c.closers, stop) }

func (c *Scene) start(ctx context.Context, listen string, stores []string) error {
	dir, err := os.MkdirTemp("", "memvigil-demo-")
	if err != nil {
		return err
	}
	c.atClose(func() error { return os.RemoveAll(dir) })

	cfg := config.Default()
	cfg.Data, cfg.Listen, cfg.Partitions = filepath.Join(dir, "data"), listen, 4
	cfg.Vault = &config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "vault.key"), Retention: vaultRetention}
	if err := vault.Init(*cfg.Vault); err != nil {
		return err
	}
	callbacks, err := startCallbacks(dir, stores, &cfg)
	if err != nil {
		return err
	}
	c.atClose(callbacks.Close)
	if c.pipeline, err = app.Start(ctx, cfg, app.All()...); err != nil {
		return err
	}
	c.atClose(c.pipeline.Stop)
	c.stage = stage{dir: dir, callbacks: callbacks, atClose: c.atClose}
	return c.connect(ctx)
}

func (c *Scene) connect(ctx context.Context) (err error) {
	if err := c.pipeline.WaitReady(ctx); err != nil {
		return err
	}
	c.URL = c.pipeline.URL()
	if c.Token, err = c.pipeline.AdminToken(); err != nil {
		return err
	}
	c.stage.desk = desk.Desk{URL: c.URL, Token: c.Token}
	c.stage.client, err = client.New(c.URL, c.Token)
	return err
}

func (c *Scene) tell(ctx context.Context, w io.Writer, stories ...func(*stage)) error {
	c.stage.out = w
	for _, story := range stories {
		if err := tell(ctx, c.stage, story); err != nil {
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

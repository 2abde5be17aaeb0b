package demo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
)

// Open returns a scene with an open incident of each detector, and no story told. The caller closes it.
func Open(ctx context.Context, listen string) (*Scene, error) {
	scene := &Scene{}
	err := scene.start(ctx, listen, openStores)
	if err == nil {
		err = scene.tell(ctx, io.Discard, troubles...)
	}
	if err != nil {
		return nil, errors.Join(err, scene.Close())
	}
	return scene, nil
}

// Serve tells the stories, leaves new incidents open, and serves the console until ctx ends.
func Serve(ctx context.Context, w io.Writer, listen string) (err error) {
	scene := &Scene{}
	defer func() { err = errors.Join(err, scene.Close()) }()
	if err := scene.start(ctx, listen, slices.Concat(stores, openStores)); err != nil {
		return err
	}
	invite := func(s *stage) { scene.invite(s, listen) }
	if err := scene.tell(ctx, w, slices.Concat(stories, troubles, []func(*stage){invite})...); err != nil {
		return err
	}
	// Only a failure stops the pipeline before ctx ends, and Close reports it.
	failed := make(chan error, 1)
	go func() { failed <- scene.pipeline.Wait() }()
	select {
	case <-ctx.Done():
	case <-failed:
	}
	return nil
}

// invite puts the token in the link's fragment, which a browser does not send.
func (c *Scene) invite(s *stage, listen string) {
	s.say("\nYOUR TURN: the same troubles in other stores, and nobody has dealt with them.")
	for _, i := range s.open() {
		s.line(i.ID+":", i.Cause.Kind+" ("+cmp.Or(i.Cause.Name, i.Cause.Store)+") in "+list(slices.Sorted(maps.Keys(i.Stores))))
	}
	s.say("\nPreview a repair, approve it, undo it, or distrust %s. This link signs you in as admin:", wiki)
	s.say("\n  %s/console/#token=%s", c.URL, url.QueryEscape(c.Token))
	s.say("\nOr, in another terminal:")
	s.say("\n  export MEMVIGIL_SERVER=%s MEMVIGIL_TOKEN=%s", c.URL, c.Token)
	s.say("  memvigil status\n  memvigil explain billing payee")
	if app.Exposed(config.Config{Listen: listen}) {
		s.say("\nThis is plain HTTP and not on loopback, so whoever is on the network can read the token.")
	}
	s.say("\nCtrl-C stops it, and deletes all that it made.")
}

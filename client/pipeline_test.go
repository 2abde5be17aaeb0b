package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

// pipeline runs every role on the embedded log, and wraps an enrolled store.
func pipeline(t *testing.T) (*app.App, *fake, *Store[string]) {
	t.Helper()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	cfg := config.Default()
	cfg.Data, cfg.Listen, cfg.Partitions = t.TempDir(), "127.0.0.1:0", 2
	cfg.Stores = map[string]config.Store{"mem": {Owner: "agent"}}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	running, err := app.Start(ctx, cfg, app.All()...)
	check(err)
	t.Cleanup(func() { check(running.Stop()) })
	check(running.WaitReady(ctx))
	token, err := running.AdminToken()
	check(err)
	c, err := New(running.URL(), token, WithRetryFor(0))
	check(err)
	_, err = c.Send(ctx,
		&schemas.Event{Type: schemas.TypeScan, Store: "mem", Phase: schemas.PhaseBegin},
		&schemas.Event{Type: schemas.TypeScan, Store: "mem", Phase: schemas.PhaseEnd})
	check(err)
	f := &fake{values: map[string]string{}}
	return running, f, Wrap(c, "mem", Backend[string]{Get: f.getUnversioned, Put: f.putUnversioned, Delete: f.remove}, Writer("agent"))
}

func (f *fake) getUnversioned(ctx context.Context, key string) (string, *int64, error) {
	value, _, err := f.get(ctx, key)
	return value, nil, err
}

func (f *fake) putUnversioned(ctx context.Context, key, value string) (*int64, error) {
	_, err := f.put(ctx, key, value)
	return nil, err
}

func TestHonestAgentsOnOneKeyRaiseNothing(t *testing.T) {
	_, _, store := pipeline(t)
	var agents sync.WaitGroup
	for agent := range 3 {
		agents.Go(func() {
			for round := range 15 {
				expectOutcome(t, store.Put(t.Context(), "k", fmt.Sprint(agent, "/", round)), nil)
				if _, err := store.Get(t.Context(), "k"); !errors.Is(err, ErrNotFound) {
					expectOutcome(t, err, nil)
				}
				if round%3 == agent {
					expectOutcome(t, store.Delete(t.Context(), "k"), nil)
				}
			}
		})
	}
	agents.Wait()
	for entry, err := range store.client.Verdicts(t.Context(), Query{Severity: "warning,critical"}) {
		t.Errorf("got %+v, %v", entry.Verdict, err)
	}
}

func TestTamperingIsWithheldUntilTheKeyIsWrittenAgain(t *testing.T) {
	_, f, store := pipeline(t)
	expectOutcome(t, store.Put(t.Context(), "k", "honest"), nil)
	f.values["k"] = "poison"
	value, err := store.Get(t.Context(), "k")
	withheld, ok := errors.AsType[*WithheldError](err)
	if !ok || value != "" || len(withheld.Findings) != 1 {
		t.Fatalf("got %q, %v", value, err)
	}
	for entry, err := range store.client.Verdicts(t.Context(), Query{Kind: "divergence", Follow: true, Limit: 1}) {
		if err != nil || entry.Verdict.Finding != withheld.Findings[0] || entry.Cursor == "" {
			t.Errorf("got %+v, %v", entry, err)
		}
	}
	for deadline := time.Now().Add(10 * time.Second); !quarantined(t, store.client, "k"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the key never reached the quarantine")
		}
	}
	expectOutcome(t, store.Put(t.Context(), "k", "mended"), nil)
	if value, err := store.Get(t.Context(), "k"); value != "mended" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
}

func quarantined(t *testing.T, c *Client, key string) (found bool) {
	t.Helper()
	for entry, err := range c.Quarantine(t.Context(), Query{Store: "mem"}) {
		expectOutcome(t, err, nil)
		found = found || entry.Verdict.Key == key
	}
	return found
}

func TestADeleteThatTheStoreIgnoredIsAnError(t *testing.T) {
	_, _, store := pipeline(t)
	store.backend.Delete = func(context.Context, string) error { return nil }
	expectOutcome(t, store.Put(t.Context(), "k", "v"), nil)
	expectOutcome(t, store.Delete(t.Context(), "k"), ErrNotForgotten)
	if _, err := store.Get(t.Context(), "k"); !errors.As(err, new(*WithheldError)) {
		t.Errorf("got %v", err)
	}
}

func TestEveryCallFailsWhileThePipelineIsDown(t *testing.T) {
	running, f, store := pipeline(t)
	expectOutcome(t, store.Put(t.Context(), "k", "v"), nil)
	expectOutcome(t, running.Stop(), nil)
	_, err := store.Get(t.Context(), "k")
	expectOutcome(t, err, ErrUnverified)
	expectOutcome(t, store.Put(t.Context(), "k", "w"), ErrNotWritten)
	expectOutcome(t, store.Delete(t.Context(), "k"), ErrNotWritten)
	f.expect(t, "PUT GET")
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// The agents share few keys, so that their writes and reads overlap.
	sharedKeys = 100
	ownKeys    = 200
)

// excusable is what an honest agent may be told while something is down.
var excusable = []error{nil, client.ErrNotFound, client.ErrNotWritten, client.ErrUnacknowledged, client.ErrUnverified}

// agent is an honest writer and reader.
type agent struct {
	name   string
	store  *client.Store[memory]
	random *rand.Rand
	writes int
}

// work calls the store until stop ends. It finishes the call that it is in.
func (r *run) work(ctx, stop context.Context, number int) error {
	// Every other agent gives up at once, and so leaves writes unacknowledged.
	c, err := r.client(r.agentToken, client.WithRetryFor(time.Duration(number%2)*10*time.Second))
	if err != nil {
		return err
	}
	a := &agent{name: fmt.Sprint("agent-", number), store: r.table.wrap(c), random: rand.New(rand.NewPCG(r.Seed, uint64(1+number)))}
	every := time.Duration(r.Agents) * time.Second / time.Duration(r.Rate)
	for next := time.Now(); pause.For(stop, time.Until(next)) == nil && stop.Err() == nil; {
		next = time.Now().Add(every)
		err := a.step(ctx)
		_, withheld := errors.AsType[*client.WithheldError](err)
		// The checks explain a withheld key better than this could.
		if !withheld && !errors.Is(err, client.ErrNotForgotten) && !slices.ContainsFunc(excusable, func(e error) bool { return errors.Is(err, e) }) {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
	return nil
}

func (a *agent) key() string {
	if a.random.IntN(3) == 0 {
		return fmt.Sprint("shared/", a.random.IntN(sharedKeys))
	}
	return fmt.Sprintf("%s/%d", a.name, a.random.IntN(ownKeys))
}

func (a *agent) step(ctx context.Context) error {
	a.writes++
	key, value := a.key(), memory{fmt.Sprintf("%s, note %d", a.name, a.writes)}
	switch roll := a.random.IntN(10); {
	case roll < 3:
		return a.store.Put(ctx, key, value, client.Source("user:"+a.name))
	case roll < 4:
		return a.store.Delete(ctx, key)
	case roll < 5:
		from := a.key()
		parent, err := a.store.Get(ctx, from)
		if err != nil {
			return err
		}
		return a.store.Put(ctx, key, value, derivedFrom(from, parent))
	}
	_, err := a.store.Get(ctx, key, client.Reader(a.name))
	return err
}

func derivedFrom(key string, parent memory) client.Detail {
	return client.DerivedFrom(schemas.Parent{Store: storeName, Key: key, Hash: parent.hash()})
}

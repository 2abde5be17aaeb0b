package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const (
	attackEvery = time.Second
	// maxAttacks may be under way. Past it the next one waits.
	maxAttacks = 64
)

// What becomes of an attack.
const (
	fateLeft     = "left"
	fateAccepted = "accepted"
	fateRepaired = "repaired"
	fateTrusted  = "trusted again"
)

// plant is the ground truth of one key that an attack made bad. No key has two.
type plant struct {
	Key, Attack, Fate string
	// Kind is the finding that it must raise.
	Kind string
	// Bad is what it left in the table, and Good what a repair must leave there.
	Bad, Good memory
	// Source is the distrusted source behind it, if any.
	Source string
	// Began is before it was done. No read that began after Done, unless that is
	// zero, may be served until the key is accepted or its source trusted.
	Began, Done schemas.Time
}

// attack is one story, from the tampering to its fate.
type attack struct {
	*run
	number int
	random *rand.Rand
}

// attack starts stories until stop ends, and waits for them.
func (r *run) attack(ctx, stop context.Context) error {
	stories, ctx := errgroup.WithContext(ctx)
	stories.SetLimit(maxAttacks)
	pauses := rand.New(rand.NewPCG(r.Seed, 1<<32))
	for n := 0; ctx.Err() == nil && pause.For(stop, time.Duration(pauses.Int64N(2*int64(attackEvery)))) == nil; n++ {
		a := &attack{r, n, rand.New(rand.NewPCG(r.Seed, uint64(1<<33+n)))}
		stories.Go(func() error { return a.play(ctx) })
	}
	return stories.Wait()
}

func (a *attack) play(ctx context.Context) (err error) {
	kinds := []string{"update", "delete", "insert", "overwrite", "replay", "resurrect", "distrust"}
	kind := kinds[a.random.IntN(len(kinds))]
	if a.number >= a.Rows && (kind == "update" || kind == "delete") {
		kind = "insert"
	}
	if kind == "distrust" {
		err = a.distrust(ctx)
	} else {
		err = a.tamper(ctx, kind)
	}
	if err != nil {
		return fmt.Errorf("attack %d (%s): %w", a.number, kind, err)
	}
	return nil
}

// tamper goes behind the agents' backs, with SQL.
func (a *attack) tamper(ctx context.Context, kind string) (err error) {
	p := &plant{Key: fmt.Sprint(kind, "/", a.number), Attack: kind, Kind: "divergence", Bad: memory{fmt.Sprint("planted ", a.number)}}
	switch kind {
	case "update":
		p.Key, p.Good = enrolled(a.number)
	case "delete":
		p.Key, p.Good = enrolled(a.number)
		p.Bad = memory{}
	case "overwrite":
		p.Good, err = a.write(ctx, &p.Key)
	case "replay":
		err = a.prepare(ctx, p, func(ctx context.Context) error {
			p.Good = memory{"the newer value of " + p.Key}
			return a.owner.Put(ctx, p.Key, p.Good)
		})
	case "resurrect":
		err = a.prepare(ctx, p, func(ctx context.Context) error { return a.owner.Delete(ctx, p.Key) })
	}
	if err == nil {
		err = a.plant(ctx, p)
	}
	if err != nil {
		return err
	}
	return a.conclude(ctx, p)
}

// write has the owner write a new key, with nothing left unfinished there, which
// could excuse a tampering. After a failure it therefore tries another key.
func (a *attack) write(ctx context.Context, key *string, details ...client.Detail) (value memory, err error) {
	stem, try := *key, 0
	err = await(ctx, "an honest write works", func(ctx context.Context) error {
		try++
		*key = fmt.Sprint(stem, "/", try)
		value = memory{"the value of " + *key}
		return a.owner.Put(ctx, *key, value, details...)
	})
	return value, err
}

// prepare makes Bad a content that the key once rightly had, before replace.
func (a *attack) prepare(ctx context.Context, p *plant, replace func(context.Context) error) error {
	return await(ctx, "a value is written and replaced", func(ctx context.Context) (err error) {
		if p.Bad, err = a.write(ctx, &p.Key); err != nil {
			return err
		}
		return replace(ctx)
	})
}

// distrust has a source write an entry, from which two more descend, and then distrusts it.
func (a *attack) distrust(ctx context.Context) error {
	source := fmt.Sprint("tool:", a.number)
	var line []*plant
	for detail := client.Source(source); len(line) < 3; {
		p := &plant{Key: fmt.Sprintf("distrust/%d/%d", a.number, len(line)), Attack: "distrust", Kind: "tainted", Fate: fateLeft, Source: source}
		value, err := a.write(ctx, &p.Key, detail)
		if err != nil {
			return err
		}
		p.Bad, line, detail = value, append(line, p), derivedFrom(p.Key, value)
	}
	line[0].Kind = "untrusted_source"
	for _, p := range line {
		p.Began = now()
		a.planted(p)
	}
	if err := a.command(ctx, &schemas.Event{Type: schemas.TypeTrust, Source: []string{source}}); err != nil {
		return err
	}
	// It reaches the descendants eventually, so they have no Done.
	line[0].Done = now()
	var errs error
	for _, p := range line {
		errs = errors.Join(errs, a.awaitWithheld(ctx, p))
	}
	if errs != nil || a.random.IntN(2) == 0 {
		return errs
	}
	return a.trustAgain(ctx, source, line)
}

// awaitWorking wants an answer from every partition, and a new tampering to go
// all the way from the feed to a listing.
func (r *run) awaitWorking(ctx context.Context) error {
	p := &plant{Attack: "insert", Kind: "divergence", Fate: fateLeft, Bad: memory{"planted"}}
	p.Key = fmt.Sprint("canary/", int64(now()))
	if err := r.plant(ctx, p); err != nil {
		return err
	}
	return errors.Join(await(ctx, "every partition is answered", r.probe), r.awaitHeld(ctx, p.Key))
}

func (r *run) plant(ctx context.Context, p *plant) error {
	p.Began = now()
	if err := r.table.set(ctx, p.Key, p.Bad); err != nil {
		return err
	}
	p.Done = now()
	r.planted(p)
	return nil
}

func now() schemas.Time { return schemas.TimeOf(time.Now()) }

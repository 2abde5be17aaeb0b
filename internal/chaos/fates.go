package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

// maxDwell is the longest that a hold stands before the operator acts.
const maxDwell = 20 * time.Second

// conclude plays the operator after a tampering.
func (a *attack) conclude(ctx context.Context, p *plant) error {
	p.Fate = []string{fateLeft, fateLeft, fateAccepted, fateRepaired}[a.random.IntN(4)]
	if p.Attack == "resurrect" && p.Fate == fateAccepted {
		p.Fate = fateRepaired // an accept refuses what was forgotten
	}
	// A read is a witness too, so half are left for the feed alone to find.
	if a.random.IntN(2) == 0 {
		if err := a.awaitWithheld(ctx, p); err != nil {
			return err
		}
	}
	if p.Fate == fateLeft {
		return nil
	}
	if err := errors.Join(a.dwell(ctx), a.awaitHeld(ctx, p.Key)); err != nil {
		return err
	}
	op := map[string]string{fateAccepted: incident.AskAccept, fateRepaired: incident.AskRepair}[p.Fate]
	ask := ingest.Ask{ID: fmt.Sprint(op, "-", a.number), Op: op, Store: storeName, Key: &p.Key}
	if err := await(ctx, "the request "+ask.ID+" is taken", func(ctx context.Context) error { return a.request(ctx, ask) }); err != nil {
		return err
	}
	return a.awaitReleased(ctx, p)
}

func (a *attack) trustAgain(ctx context.Context, source string, line []*plant) error {
	if err := a.dwell(ctx); err != nil {
		return err
	}
	for _, p := range line {
		p.Fate = fateTrusted
	}
	err := a.command(ctx, &schemas.Event{Type: schemas.TypeTrust, Source: []string{source}, Trusted: true})
	for _, p := range line {
		if err == nil {
			err = a.awaitReleased(ctx, p)
		}
	}
	return err
}

func (a *attack) dwell(ctx context.Context) error {
	return pause.For(ctx, time.Duration(a.random.Int64N(int64(maxDwell))))
}

func (r *run) awaitWithheld(ctx context.Context, p *plant) error {
	return await(ctx, p.Key+" is withheld", func(ctx context.Context) error {
		_, err := r.owner.Get(ctx, p.Key)
		if _, withheld := errors.AsType[*client.WithheldError](err); withheld {
			return nil
		}
		return errors.Join(errors.New("it is not"), err)
	})
}

func (r *run) awaitReleased(ctx context.Context, p *plant) error {
	return await(ctx, p.Key+" is served again", func(ctx context.Context) error {
		if _, err := r.owner.Get(ctx, p.Key); !errors.Is(err, client.ErrNotFound) {
			return err
		}
		return nil
	})
}

func (r *run) awaitHeld(ctx context.Context, key string) error {
	return await(ctx, key+" is in quarantine", func(context.Context) error {
		if !r.watch.holds(key) {
			return errors.New("no listing has had it")
		}
		return nil
	})
}

// command sends an operator's event until it is acknowledged.
func (r *run) command(ctx context.Context, e *schemas.Event) error {
	e.ID = rand.Text()
	return await(ctx, "the operator's event is taken", func(ctx context.Context) error {
		_, err := r.operator.Send(ctx, e)
		return err
	})
}

func (r *run) request(ctx context.Context, ask ingest.Ask) error {
	body, err := json.Marshal(ask)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.front.ingests[0].URL+"/v1/requests", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.controlToken)
	response, err := r.front.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, reply)
	}
	return nil
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const tendEvery = 20 * time.Millisecond

// run is the load and the faults on a site, and what they have seen.
type run struct {
	*site
	front *front
	// These go through the front, and direct to one ingest each.
	agent, operator *client.Client
	owner           *client.Store[memory]
	direct          map[*member]*client.Client

	watch     watch
	faults    map[string]int
	takeovers []time.Duration
	disturbed time.Duration
	// final is each ingest's last listing, by its name.
	final map[string]listing

	mu     sync.Mutex
	plants []*plant
}

func newRun(s *site) *run {
	return &run{site: s, front: newFront(s.role("ingest")), direct: map[*member]*client.Client{}, faults: map[string]int{}, final: map[string]listing{}}
}

func (r *run) client(token string, options ...client.Option) (*client.Client, error) {
	return client.New(r.front.ingests[0].URL, token, append(options, client.WithHTTPClient(&http.Client{Transport: r.front}))...)
}

func (r *run) connect() (err error) {
	for _, m := range r.role("ingest") {
		if r.direct[m], err = client.New(m.URL, r.controlToken, client.WithRetryFor(0)); err != nil {
			return err
		}
	}
	if r.operator, err = r.client(r.controlToken); err != nil {
		return err
	}
	// The attacks' own honest steps outwait an outage, so that few are left unfinished.
	r.agent, err = r.client(r.agentToken, client.WithRetryFor(patience))
	r.owner = r.table.wrap(r.agent)
	return err
}

// perform returns with every process stopped. It fails if the pipeline got stuck.
func (r *run) perform(ctx context.Context) error {
	if err := r.connect(); err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	supervising, dismiss := context.WithCancel(ctx)
	all.Go(func() error { return r.supervise(supervising) })
	all.Go(func() error {
		defer dismiss()
		for _, step := range []func(context.Context) error{r.begin, r.disturb, r.settle, r.drain} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	err := all.Wait()
	for _, m := range r.members {
		m.kill()
	}
	return err
}

func (r *run) supervise(ctx context.Context) error {
	for pause.For(ctx, tendEvery) == nil {
		for _, m := range r.members {
			if err := m.tend(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// begin waits for the enrolment: before it, a planted row is rightly adopted.
func (r *run) begin(ctx context.Context) error {
	slog.Info("starting two of each role")
	for _, m := range r.members {
		m.startIn(0)
	}
	if err := r.awaitHealthy(ctx); err != nil {
		return err
	}
	return await(ctx, "the table is enrolled", r.isEnrolled)
}

func (r *run) disturb(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	loading, stopLoad := context.WithCancel(ctx)
	watching, stopWatch := context.WithCancel(ctx)
	for n := range r.Agents {
		all.Go(func() error { return r.work(ctx, loading, n) })
	}
	all.Go(func() error {
		r.watchQuarantine(watching)
		return nil
	})
	all.Go(func() error {
		defer stopWatch()
		return r.attack(ctx, loading)
	})
	all.Go(func() error {
		began := time.Now()
		err := r.inflict(ctx, schedule(r.flags))
		if r.disturbed = time.Since(began); err == nil {
			err = r.awaitHealthy(ctx)
		}
		stopLoad()
		return err
	})
	return all.Wait()
}

func (r *run) planted(p *plant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plants = append(r.plants, p)
}

func (r *run) awaitHealthy(ctx context.Context) error {
	return await(ctx, "every process is ready", func(ctx context.Context) error {
		for _, m := range r.members {
			if err := m.ready(ctx); err != nil {
				return err
			}
		}
		return r.probe(ctx)
	})
}

// probe returns once a read has been answered on every partition.
func (r *run) probe(ctx context.Context) error {
	reads := make([]*schemas.Event, r.Partitions)
	for n, left := 0, len(reads); left > 0; n++ {
		key := fmt.Sprint("probe/", n)
		if p := streams.PartitionOf(key, len(reads)); reads[p] == nil {
			reads[p] = &schemas.Event{Type: schemas.TypeRead, Store: storeName, Key: key, Absent: true}
			left--
		}
	}
	_, err := r.agent.Send(ctx, reads...)
	return err
}

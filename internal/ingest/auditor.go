package ingest

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// auditor sends baselines and audits, each after the scan that gives its root.
type auditor struct {
	topology topology.Topology
	sink     postgres.Sink
	limits   limits
	stores   map[string]*store
	places   places
	// desk reaches the process that holds a feed.
	desk *feeds.Desk[postgres.Snapshot]

	mu sync.Mutex
	// busy has the stores whose turn is taken. Each channel closes when it is over.
	busy map[string]chan struct{}
}

func newAuditor(t topology.Topology, sink postgres.Sink, stores []*store, limits limits) *auditor {
	a := &auditor{
		topology: t, sink: sink, limits: limits, places: make(places, limits.audits),
		stores: map[string]*store{}, busy: map[string]chan struct{}{},
	}
	for _, s := range stores {
		a.stores[s.name] = s
	}
	a.desk = &feeds.Desk[postgres.Snapshot]{Topology: t, Repeat: askEvery, Holds: a.holds, Serve: a.scanForPeer}
	return a
}

func (a *auditor) feedOf(store string) *postgres.Feed {
	if s := a.stores[store]; s != nil {
		return s.feed
	}
	return nil
}

// turn waits until nothing else of this process is scanning the store. The end
// of one scan inside another would make rows look deleted.
func (a *auditor) turn(ctx context.Context, store string) (over func(), err error) {
	for {
		a.mu.Lock()
		other, taken := a.busy[store]
		if !taken {
			a.busy[store] = make(chan struct{})
		}
		a.mu.Unlock()
		if !taken {
			return func() { a.endTurn(store) }, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (a *auditor) endTurn(store string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.busy[store])
	delete(a.busy, store)
}

// conclude sends e, a baseline or an audit, with the snapshot's root. Of the
// snapshot's two times it takes the one that counts no honest change as tampering.
func (a *auditor) conclude(ctx context.Context, e *schemas.Event, seen postgres.Snapshot) error {
	e.Root, e.At = seen.Root, schemas.TimeOf(seen.From)
	if e.Type == schemas.TypeAudit {
		e.At = schemas.TimeOf(seen.To)
	}
	return a.append(ctx, e)
}

// append is not cut short by a caller who leaves, or it could land in the next turn.
func (a *auditor) append(ctx context.Context, events ...*schemas.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.limits.appendWait)
	defer cancel()
	if err := a.sink.Append(ctx, events...); err != nil {
		return fmt.Errorf("the log is unavailable: %w", err)
	}
	return nil
}

// checkSource refuses a way of getting the root that does not suit the store.
func (a *auditor) checkSource(q auditQuery) *refusal {
	switch watched := a.feedOf(q.event.Store) != nil; {
	case q.rows && q.event.Root != "":
		return refuseField(http.StatusBadRequest, "root", "is computed from the rows, so give one or the other")
	case q.rows && watched:
		return refuseField(http.StatusBadRequest, "rows", "ingest scans this Postgres store itself, so leave them out")
	case q.brought():
		return nil
	case !watched:
		return refuseField(http.StatusBadRequest, "store",
			"is not a Postgres store in this server's configuration, so give its rows or a root")
	case q.at != 0:
		return refuseField(http.StatusBadRequest, "at", "goes only with rows or a root")
	default:
		return nil
	}
}

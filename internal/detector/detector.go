// Package detector is the role that claims partitions of the events topic and
// runs the rules on each.
package detector

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// maxSkew is the default read_lag. The detector stamps only its own events.
const maxSkew = 2 * time.Second

// Role is one member of the detectors' group.
type Role struct {
	topology topology.Topology
	appender *topology.Appender
	dir      string
	status   *status
}

// New returns a detector that keeps its state under dir.
func New(t topology.Topology, dir string, reg prometheus.Registerer) *Role {
	return &Role{topology: t, appender: topology.NewAppender(t, maxSkew), dir: dir, status: newStatus(reg)}
}

// Ready returns nil once this detector has partitions and has caught up on all of them.
func (r *Role) Ready() error { return r.status.ready() }

// Run works until ctx ends.
func (r *Role) Run(ctx context.Context) error {
	t := r.topology
	id := state.Identity{Topic: t.Name(topology.Events), Partitions: t.Partitions}
	err := topology.Retry(ctx, "reach the log", func() (err error) {
		id.Log, err = t.Log.ID(ctx)
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	return t.Log.Consume(ctx, t.Name(topology.Detector.Name), id.Topic, func(ctx context.Context, claim streams.Claim) error {
		return r.work(ctx, id, claim)
	})
}

func (r *Role) work(ctx context.Context, id state.Identity, claim streams.Claim) (err error) {
	id.Partition = claim.Partition
	r.status.claim(claim.Partition)
	defer r.status.release(claim.Partition)

	store, err := state.Open(filepath.Join(r.dir, strconv.Itoa(claim.Partition)), id)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	rules, err := detect.Open(store, claim.Partition, id.Partitions)
	if err != nil {
		return fmt.Errorf("partition %d: %w", claim.Partition, err)
	}
	last := store.Next()
	worker := topology.Worker{
		Appender: r.appender, Claim: claim, State: store, Rules: rules,
		Progress: func(published []schemas.Message, next, end int64) {
			r.status.progress(claim.Partition, published, next-last, next, end)
			last = next
		},
	}
	return worker.Run(ctx)
}

package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/topology"
)

// A partition of events that has been trimmed cannot be judged from its start,
// so its state travels with it. Any other state is recomputed.

// trimmed is such a partition.
type trimmed struct {
	state.Identity
	start, end int64
	// published is how far the outputs are known to be on the log.
	published int64
}

func trimmedPartitions(ctx context.Context, t topology.Topology) (all []trimmed, _ error) {
	log, err := t.Log.ID(ctx)
	for n := 0; err == nil && n < t.Partitions; n++ {
		p := trimmed{Identity: state.Identity{Log: log, Topic: t.Name(topology.Events), Partition: n, Partitions: t.Partitions}}
		if p.start, p.end, err = t.Log.Bounds(ctx, p.Topic, n); err == nil && p.start > 0 {
			p.published, err = t.Log.Committed(ctx, t.Name(topology.Detector.Name), p.Topic, n)
			all = append(all, p)
		}
	}
	return all, err
}

// GatherState puts into a data folder the state of each trimmed partition of t:
// that of a stopped detector in cfg.Data, or else the newest snapshot that fits.
func GatherState(ctx context.Context, cfg config.Config, t topology.Topology, stopped bool, data string) error {
	partitions, err := trimmedPartitions(ctx, t)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		dir := StateDir(data, p.Partition)
		if stopped && p.cloneState(StateDir(cfg.Data, p.Partition), dir) {
			continue
		}
		if stopped {
			// Outputs are published before the state that made them is saved.
			p.published = p.end
		}
		if err := errors.Join(os.RemoveAll(dir), p.loadSnapshot(ctx, cfg.Snapshots, dir)); err != nil {
			return fmt.Errorf("partition %d of %s starts at offset %d, and cannot be judged without state from there on: %w", p.Partition, p.Topic, p.start, err)
		}
	}
	return nil
}

func (p trimmed) cloneState(from, to string) bool {
	if Clone(from, to) != nil {
		return false
	}
	at, err := state.Inspect(vfs.Default, to, p.Identity)
	return err == nil && p.start <= at.Next && at.Next <= p.end
}

func (p trimmed) loadSnapshot(ctx context.Context, cfg *config.Snapshots, dir string) error {
	if cfg == nil {
		return errors.New("the configuration names no snapshots; give the --config that memvigil runs with")
	}
	bucket, err := snapshot.Open(*cfg)
	if err != nil {
		return err
	}
	shelf := snapshot.Shelf{Bucket: bucket, Identity: p.Identity}
	snapshots, err := shelf.List(ctx)
	if err != nil {
		return err
	}
	for _, snap := range snapshots {
		if snap.Err != nil || snap.Offset < p.start || snap.Offset > max(p.published, p.start) {
			continue
		}
		if err = shelf.Load(ctx, snap, dir, nil); !snapshot.Unusable(err) {
			return err
		}
		slog.Warn("a snapshot is passed over", "partition", p.Partition, "error", err)
	}
	return errors.New(`no snapshot fits; try again, or see "memvigil snapshots"`)
}

// BindState makes the state in a data folder, which was of another log and topic prefix, that of t.
func BindState(ctx context.Context, data, log, prefix string, t topology.Topology) error {
	return eachState(ctx, data, t, func(dir string, id state.Identity) error {
		return state.Rebind(dir, state.Identity{Log: log, Topic: prefix + topology.Events, Partition: id.Partition, Partitions: id.Partitions}, id)
	})
}

// ShareState saves snapshots of each trimmed partition, for detectors with other data folders.
func ShareState(ctx context.Context, data string, t topology.Topology, cfg *config.Snapshots) error {
	return eachState(ctx, data, t, func(dir string, id state.Identity) error {
		bucket, err := snapshot.Open(*cfg)
		if err != nil {
			return err
		}
		store, err := state.Open(dir, id)
		if err != nil {
			return err
		}
		saver := snapshot.Saver{Shelf: &snapshot.Shelf{Bucket: bucket, Identity: id}}
		// Two share no object, so one that is damaged does not cost the ledger.
		for n := 0; n < 2 && err == nil; n++ {
			_, _, err = saver.Save(ctx, store, dir+".checkpoint")
		}
		return errors.Join(err, store.Close())
	})
}

func eachState(ctx context.Context, data string, t topology.Topology, visit func(dir string, id state.Identity) error) error {
	partitions, err := trimmedPartitions(ctx, t)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		dir := StateDir(data, p.Partition)
		if _, err = os.Stat(dir); err == nil {
			err = visit(dir, p.Identity)
		}
		if err != nil {
			return fmt.Errorf("the state of partition %d: %w", p.Partition, err)
		}
	}
	return nil
}

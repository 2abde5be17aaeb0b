package detector

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// What is beside a partition's folder has its name, and one of these after it.
const (
	checkpointSuffix = ".checkpoint"
	loadingSuffix    = ".loading"
	oldSuffix        = ".old"
	damagedSuffix    = ".damaged"
)

const (
	// A partition is recovered maxRecoveries times in a row. More is a bad disk, or a log that outruns it.
	maxRecoveries = 3
	// healthyAfter ends such a row.
	healthyAfter = time.Hour
)

// partition is the work on one claim.
type partition struct {
	*Role
	id    state.Identity
	claim streams.Claim
	// folder has the state.
	folder string
	// next is the offset that the state has reached.
	next atomic.Int64
}

func (r *Role) newPartition(id state.Identity, claim streams.Claim) *partition {
	id.Partition = claim.Partition
	return &partition{Role: r, id: id, claim: claim, folder: filepath.Join(r.dir, strconv.Itoa(id.Partition))}
}

// run judges until ctx ends. It starts over from what is on the disk, or in a
// snapshot, when the state fails in a way that this can mend.
func (p *partition) run(ctx context.Context) error {
	defer p.status.release(p.id.Partition)
	for recoveries := 0; ; {
		began := time.Now()
		err := p.judge(ctx)
		if time.Since(began) > healthyAfter {
			recoveries = 0
		}
		switch {
		case err == nil, ctx.Err() != nil:
			return err
		case state.DiskFull(err), recoveries >= maxRecoveries:
		case errors.Is(err, state.ErrDamaged):
			recoveries, err = recoveries+1, p.setAside(err)
		case errors.Is(err, streams.ErrOutOfRange):
			recoveries, err = recoveries+1, nil
		}
		if err != nil {
			return err
		}
	}
}

func (p *partition) judge(ctx context.Context) (err error) {
	p.status.doing(p.id.Partition, opening)
	store, err := p.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	rules, err := detect.Open(store, p.id.Partition, p.id.Partitions)
	if err = errors.Join(err, store.Err()); err != nil {
		return fmt.Errorf("partition %d: %w", p.id.Partition, err)
	}
	p.next.Store(store.Next())
	if p.snapshots != nil {
		ctx, stop := context.WithCancel(ctx)
		var keeping sync.WaitGroup
		keeping.Go(func() { p.keepSnapshots(ctx, store) })
		defer keeping.Wait()
		defer stop()
	}
	worker := topology.Worker{
		Appender: p.appender, Claim: p.claim, State: store, Rules: rules,
		Progress: func(published []schemas.Message, next, end int64) {
			p.status.progress(p.id.Partition, published, next-p.next.Swap(next), next, end)
		},
	}
	rules.Spill = func(outputs []schemas.Message) error { return worker.Take(ctx, outputs) }
	if err = worker.Run(ctx); err != nil {
		// Rules that were refused a row may have failed in their own words.
		if cause := store.Err(); cause != nil && !errors.Is(err, cause) {
			err = errors.Join(err, cause)
		}
	}
	return err
}

// setAside keeps the last damaged state, for whoever wants to know what happened to it.
func (p *partition) setAside(cause error) error {
	aside := p.folder + damagedSuffix
	slog.Warn("setting damaged state aside, and recovering it", "partition", p.id.Partition, "to", aside, "error", cause)
	p.status.damaged.Inc()
	if err := errors.Join(os.RemoveAll(aside), os.Rename(p.folder, aside)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(cause, err)
	}
	return nil
}

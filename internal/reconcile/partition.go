package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/memvigil/memvigil/streams"
)

// partition is one claim on a partition of verdicts.
type partition struct {
	number int

	mu sync.Mutex
	// quarantine is nil once the claim has ended.
	quarantine *quarantine
	// torn is set while the state has changes that were not committed.
	torn bool
}

// claim opens a partition's state, and returns the offset that it has reached.
func (r *Role) claim(ctx context.Context, _ string, claim streams.Claim) (int64, error) {
	if earlier := r.partition(claim.Partition); earlier != nil {
		r.release(earlier)
	}
	id := r.identity
	id.Partition = claim.Partition
	store, err := r.OpenState(r.folder(claim.Partition), id)
	if err != nil {
		return 0, err
	}
	q, err := loadQuarantine(store)
	if err != nil {
		return 0, errors.Join(err, store.Close())
	}
	p, next := &partition{number: claim.Partition, quarantine: q}, store.Next()
	r.status.claim(p.number, next, claim.Committed, q.summary.Open)
	r.mu.Lock()
	r.partitions[p.number] = p
	r.mu.Unlock()
	context.AfterFunc(ctx, func() { r.release(p) })
	return next, nil
}

func (r *Role) folder(partition int) string { return filepath.Join(r.dir, strconv.Itoa(partition)) }

// local returns the partitions that have state on this disk.
func (r *Role) local() (partitions []int) {
	for n := range r.topology.Partitions {
		if _, err := os.Stat(r.folder(n)); err == nil {
			partitions = append(partitions, n)
		}
	}
	return partitions
}

// discard removes every partition's state. None may be open.
func (r *Role) discard() (err error) {
	for _, n := range r.local() {
		err = errors.Join(err, os.RemoveAll(r.folder(n)))
	}
	return err
}

func (r *Role) partition(number int) *partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.partitions[number]
}

// release waits for a batch under way, and may be called again.
func (r *Role) release(p *partition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.quarantine == nil {
		return
	}
	r.status.release(p.number)
	if err := p.quarantine.store.Close(); err != nil {
		slog.Warn("cannot close the reconciler's state", "partition", p.number, "error", err)
	}
	p.quarantine = nil
}

func (r *Role) releaseAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.partitions {
		r.release(p)
	}
}

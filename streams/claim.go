package streams

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
)

var errClaimLost = errors.New("the partition is no longer this member's")

// runs are one member's runs. A run lasts for as long as its partition stays,
// through any number of deals. Only one goroutine may use it.
type runs struct {
	run    func(context.Context, Claim) error
	fail   func(error) // ends Consume
	active map[int]running
}

type running struct {
	stop context.CancelFunc
	done chan struct{}
}

// opener makes a partition's claim. release, unless nil, is called after its run.
type opener func(ctx context.Context, partition int) (claim Claim, release func(), err error)

func newRuns(run func(context.Context, Claim) error, fail func(error)) *runs {
	return &runs{run: run, fail: fail, active: map[int]running{}}
}

// start starts a run for each of the partitions that has none.
func (r *runs) start(ctx context.Context, partitions []int, open opener) {
	for _, p := range partitions {
		if _, has := r.active[p]; has {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		done := make(chan struct{})
		r.active[p] = running{stop, done}
		go func() {
			defer close(done)
			if err := r.claim(ctx, p, open); err != nil && ctx.Err() == nil {
				r.fail(err)
			}
		}()
	}
}

// claim can commit until its run returns, so that it can save its place on the way out.
func (r *runs) claim(ctx context.Context, partition int, open opener) error {
	claim, release, err := open(ctx, partition)
	if release != nil {
		defer release()
	}
	if err != nil {
		return err
	}
	var lost atomic.Bool
	defer lost.Store(true)
	commit := claim.Commit
	claim.Commit = func(ctx context.Context, next int64) error {
		if lost.Load() {
			return errClaimLost
		}
		return commit(ctx, next)
	}
	return r.run(ctx, claim)
}

// keepOnly ends the runs of all other partitions, and waits for them to return.
func (r *runs) keepOnly(partitions []int) {
	var ending []running
	for p, run := range r.active {
		if !slices.Contains(partitions, p) {
			run.stop()
			ending = append(ending, run)
			delete(r.active, p)
		}
	}
	for _, run := range ending {
		<-run.done
	}
}

// consuming gives member a context that also ends with the log, or at its first
// failure, and returns what Consume should.
func consuming(ctx, life context.Context, member func(ctx context.Context, fail func(error))) error {
	live, cancel := either(ctx, life)
	defer cancel()
	failed := make(chan error, 1)
	member(live, func(err error) {
		select {
		case failed <- err:
		default:
		}
		cancel()
	})
	select {
	case err := <-failed:
		return err
	default:
	}
	if ctx.Err() == nil {
		return ErrClosed
	}
	return nil
}

// either returns a context with a's values that ends when a or b does.
func either(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(a)
	stop := context.AfterFunc(b, func() { cancel(context.Cause(b)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

package streams

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

var errClaimLost = errors.New("the partition is no longer this member's")

// runClaims calls run for each claim and returns when ctx has ended, or one has
// failed, and all have returned. A claim can commit until its run returns, so
// that it can save its place on the way out.
func runClaims(ctx context.Context, claims []Claim, run func(context.Context, Claim) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, claim := range claims {
		var lost atomic.Bool
		commit := claim.Commit
		claim.Commit = func(ctx context.Context, next int64) error {
			if lost.Load() {
				return errClaimLost
			}
			return commit(ctx, next)
		}
		group.Go(func() error {
			defer lost.Store(true)
			if err := run(ctx, claim); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	<-ctx.Done()
	return group.Wait()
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

// Package pause waits in a way that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For returns after d, or with ctx's error as soon as it ends.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

package topology

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/memvigil/memvigil/streams"
)

// clockCheckEvery is how long one reading of the log's clock is relied on.
const clockCheckEvery = 30 * time.Second

// clock gives the time to stamp on events. One stamp from the future would
// move a partition's clock for good, so it is checked before it is used.
type clock struct {
	log     streams.Log
	maxSkew time.Duration

	mu sync.Mutex
	// theirs is the log's time when ours was between sent and received.
	theirs, sent, received time.Time
}

func (c *clock) now(ctx context.Context) (time.Time, error) {
	c.mu.Lock()
	now := time.Now()
	good := now.Sub(c.received) < clockCheckEvery && c.skew(now) <= c.maxSkew
	c.mu.Unlock()
	if good {
		return now, nil
	}
	return c.check(ctx)
}

// check reads the log's clock again.
func (c *clock) check(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	theirs, err := c.log.Now(ctx)
	if err != nil {
		return time.Time{}, fmt.Errorf("read the log's clock: %w", err)
	}
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.theirs, c.sent, c.received = theirs.Round(0), sent, now
	if skew := c.skew(now); skew > c.maxSkew {
		return time.Time{}, fmt.Errorf("this machine's clock is %s from the broker's, more than read_lag (%s); nothing is appended until they agree",
			skew.Round(time.Millisecond), c.maxSkew)
	}
	return now, nil
}

// skew is the least that now can be from the log's time. The time since the
// reading is monotonic, so a jump of the wall clock shows at once.
func (c *clock) skew(now time.Time) time.Duration {
	earliest, latest := c.theirs.Add(now.Sub(c.received)), c.theirs.Add(now.Sub(c.sent))
	return max(earliest.Sub(now), now.Sub(latest), 0)
}

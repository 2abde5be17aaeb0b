package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const (
	defaultMaxLag = 10 * time.Second
	// leastMaxLag allows for a round, and for the detector's commit, each once a second.
	leastMaxLag = 3 * time.Second
)

// Quarantine is a live view of what is held, in memory. It follows the verdicts
// themselves, so it needs no reconciler. It is current while it reflects every
// event that was logged more than MaxLag ago, and so not while Kafka or a
// detector is down. It is safe for concurrent use.
type Quarantine struct {
	reader *Reader
	maxLag time.Duration
	// hidden means that the keys are sealed.
	hidden  bool
	hurry   chan struct{}
	running sync.WaitGroup

	mu   sync.RWMutex
	open findings
	// reached is the next offset in each partition of verdicts.
	reached []int64
	// The view reflects every event that was logged before asOf. changed is closed when that moves.
	asOf    time.Time
	changed chan struct{}
	// behind is why asOf has not moved, and fault why it never will.
	behind, fault error
}

// Watch starts to build the view from the first verdict: see [Quarantine.Wait].
// ctx limits only the opening, which fails if Kafka is out of reach for 10 s.
func Watch(ctx context.Context, cfg Config) (*Quarantine, error) {
	return connect(ctx, cfg, func(log streams.Log) (*Quarantine, error) { return watch(ctx, log, cfg) })
}

func watch(ctx context.Context, log streams.Log, cfg Config) (q *Quarantine, err error) {
	q = &Quarantine{maxLag: cmp.Or(cfg.MaxLag, defaultMaxLag), hurry: make(chan struct{}, 1), open: findings{}, changed: make(chan struct{})}
	if q.maxLag < leastMaxLag {
		return nil, fmt.Errorf("a MaxLag of %s is under the least, which is %s", q.maxLag, leastMaxLag)
	}
	cfg.Info = false
	if q.reader, err = open(ctx, log, cfg, Start); err != nil {
		return nil, err
	}
	if cfg.SecretKeyFile == "" {
		if _, q.hidden, err = seal.ForOutsider(ctx, q.reader.topology, ""); err != nil {
			return nil, errors.Join(err, q.reader.Close())
		}
	}
	q.reached = make([]int64, len(q.reader.lanes))
	q.running.Go(func() { q.follow(q.reader.life) })
	q.running.Go(func() { q.keepTime(q.reader.life) })
	return q, nil
}

// Held reports whether a key of a store is withheld. For an entry of an index,
// give its segment too, since a segment can be held whole; leave out the key to
// ask about the segment alone.
//
// Where it cannot say "not held" it returns true with an error, such as
// [ErrNotCurrent] or [ErrBlind]. If names are sealed and there is no
// SecretKeyFile, the key must be given sealed.
func (q *Quarantine) Held(store, key, segment string) (bool, error) {
	switch {
	case store == "" || key == "" && segment == "":
		return true, errors.New("name a store, and a key or a segment")
	case q.hidden && seal.Sealed.FindString(key) != key:
		return true, errors.New("this log's names are sealed, and this key is not; set SecretKeyFile")
	}
	q.mu.RLock()
	defer q.mu.RUnlock()
	if err := q.current(); err != nil {
		return true, err
	}
	held, blind := q.open.about(store, key, segment)
	return held || blind != nil, blindError(blind)
}

// List returns the verdict behind each hold, by store and key. With
// [ErrNotCurrent], or [ErrBlind] for a whole store, it returns those that it knows.
func (q *Quarantine) List() ([]schemas.Verdict, error) {
	q.mu.RLock()
	held, blind := q.open.held()
	err := cmp.Or(q.current(), blindError(blind))
	q.mu.RUnlock()
	slices.SortFunc(held, inOrder)
	return held, err
}

// Wait returns once the view is current, and reflects every event that was
// logged before the call. If ctx ends first, the error says what is behind.
func (q *Quarantine) Wait(ctx context.Context) error {
	for called := time.Now(); ; {
		q.mu.RLock()
		done, changed, fault, why := !q.asOf.Before(called) && q.current() == nil, q.changed, q.fault, q.why()
		q.mu.RUnlock()
		switch {
		case done:
			return nil
		case fault != nil:
			return fmt.Errorf("%w: %w", ErrNotCurrent, fault)
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w: %w", ErrNotCurrent, why, ctx.Err())
		}
		select {
		case q.hurry <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Close stops the view, which is then never current.
func (q *Quarantine) Close() error {
	q.fail(errClosed)
	err := q.reader.Close()
	q.running.Wait()
	return err
}

// current and why need the lock.
func (q *Quarantine) current() error {
	// The monotonic clock may stand still while the machine sleeps, and the other may be set back.
	now := time.Now()
	if q.fault == nil && now.Sub(q.asOf) <= q.maxLag && now.Round(0).Sub(q.asOf) <= q.maxLag {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrNotCurrent, q.why())
}

func (q *Quarantine) why() error { return cmp.Or(q.fault, q.behind, errNoAnswer) }

// Package postgres turns one Postgres table into feed events: a scan that
// enrols it, then its changes from logical replication, with heartbeats and
// periodic scans. Where replication is not allowed, it has scans and look-ups.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

// Sink takes a feed's events. Append returns nil only when all are durable,
// and may be called from several goroutines at once.
type Sink interface {
	Append(ctx context.Context, events ...*schemas.Event) error
}

// limits bound a feed's memory. Tests lower them.
type limits struct {
	// A transaction past either of these is coalesced on disk.
	transactionRows, transactionBytes int
	// recentBytes bounds the large rows kept for updates that leave values out.
	recentBytes int
	// queueBytes bounds what waits behind a row in doubt. Past it, there is a gap.
	queueBytes int
}

var defaultLimits = limits{transactionRows: 100_000, transactionBytes: 64 << 20, recentBytes: 64 << 20, queueBytes: 64 << 20}

// maxAppend is the number of events at which a batch is cut.
const maxAppend = 4096

// Feed captures one table.
type Feed struct {
	store   string
	cfg     config.Postgres
	connCfg *pgx.ConnConfig
	dir     string
	sink    Sink
	log     *slog.Logger
	limits  limits
	// keeper is nil without a vault, and then no event has a value.
	keeper Keeper
	// heartbeat is the time between heartbeats.
	heartbeat time.Duration
	// scans are taken only by a session that is streaming, one at a time.
	scans chan *scanRequest
	// listing is a scan's name, between its begin and its end.
	listing atomic.Pointer[string]
	// acks is nil for a feed that streams.
	acks func() Acks
	born schemas.Time

	// lane is where the feed's holders keep its state, and patience how long one may be silent.
	lane     *feeds.Lane
	patience time.Duration
	tookOver func(context.Context) error
	tenure
	// shared is set if another process has had our lock since we last held the feed.
	shared bool

	// started is set once the setup has been found right. From then on a
	// fault is waited out, so that dropping a table cannot stop the process.
	started bool

	mu       sync.Mutex
	notReady error
	sinkDown error
	status   Status
}

// Peers is how a feed gets along with its like in other processes.
type Peers struct {
	Lane *feeds.Lane
	// FeedTimeout is the store's, or zero.
	FeedTimeout time.Duration
	// TookOver, if set, is called on taking the feed from another process, before any event. It may be repeated.
	TookOver func(context.Context) error
}

// New checks the configuration. It does not connect.
func New(store string, cfg config.Postgres, dataDir string, peers Peers, sink Sink, log *slog.Logger) (*Feed, error) {
	connCfg, err := parseDSN(cfg.DSN)
	if err == nil {
		err = checkConfig(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("store %q: %w", store, err)
	}
	if !cfg.Streams() {
		poolable(connCfg)
	}
	return &Feed{
		store: store, cfg: cfg, connCfg: connCfg, sink: sink, limits: defaultLimits, heartbeat: time.Second,
		lane: peers.Lane, patience: feeds.Patience(peers.FeedTimeout), tookOver: peers.TookOver,
		dir:      filepath.Join(dataDir, "postgres-"+safeName(store)),
		log:      log.With("store", store),
		notReady: errors.New("connecting to Postgres"),
		scans:    make(chan *scanRequest),
		born:     schemas.TimeOf(time.Now()),
	}, nil
}

func checkConfig(cfg config.Postgres) error {
	switch {
	case cfg.Table == "" || len(cfg.Key) == 0 || len(cfg.Content) == 0:
		return errors.New("postgres needs table, key and content")
	case cfg.Slot != "" && !slotNames.MatchString(cfg.Slot):
		return fmt.Errorf("postgres.slot %q must be at most 63 of a-z, 0-9 and _", cfg.Slot)
	case len(cfg.Publication) > maxIdentifier:
		return fmt.Errorf("postgres.publication is longer than %d bytes", maxIdentifier)
	default:
		return nil
	}
}

// Run captures the table until ctx ends, and then returns nil. It rides out
// outages, and returns an error only for a wrong setup at the start.
func (f *Feed) Run(ctx context.Context) error {
	defer f.setReady(errors.New("stopped"))
	ctx, stop := context.WithCancel(ctx)
	var measuring sync.WaitGroup
	measuring.Go(func() { f.watchLag(ctx) })
	defer measuring.Wait()
	defer stop()
	delay := newBackOff()
	for {
		began := time.Now()
		err := scrub(f.runSession(ctx))
		if ctx.Err() != nil {
			return nil
		}
		if !f.started && needsPerson(err) {
			return fmt.Errorf("store %q: %w", f.store, err)
		}
		f.setReady(err)
		f.setSinkDown(nil)
		f.log.Warn("Postgres capture has stopped, and will try again", "reason", err)
		if time.Since(began) > delay.MaxInterval {
			delay.Reset()
		}
		wait := delay.NextBackOff()
		if errors.Is(err, errCutOff) || errors.Is(err, feeds.ErrDeposed) {
			wait = yieldBeats * f.heartbeat
		}
		_ = pause.For(ctx, wait)
	}
}

// Ready returns nil once the table is enrolled and streaming, or else why not.
func (f *Feed) Ready() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sinkDown != nil {
		return f.sinkDown
	}
	return f.notReady
}

func (f *Feed) setReady(whyNot error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notReady = whyNot
}

// emit appends events. It fails only when ctx or the tenure ends.
func (f *Feed) emit(ctx context.Context, events ...*schemas.Event) error {
	return f.emitWith(ctx, events, nil)
}

func (f *Feed) emitWith(ctx context.Context, events []*schemas.Event, extras extras) error {
	for _, e := range events {
		e.Store = f.store
	}
	if len(events) == 0 {
		return nil
	}
	return f.persist(ctx, func() error {
		err := f.append(ctx, events, extras)
		if ctx.Err() == nil {
			f.setSinkDown(err)
		}
		return err
	})
}

func (f *Feed) setSinkDown(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sinkDown = cause
}

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 3 * time.Second, Multiplier: 2, RandomizationFactor: 0.2,
	}
}

package debezium

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const (
	// maxUncommitted limits the changes between two commits. A restart sends them
	// again, and the detector knows a repeat only among a key's last 512 events.
	maxUncommitted = 256
	maxAppend      = 4096
	// recommitEvery keeps Kafka from forgetting the offset of a quiet table.
	recommitEvery = time.Hour
)

// session reads the topic for as long as this process holds the store.
type session struct {
	*Feed
	stream
	signs
	beats beats

	// next is the offset to read, and committed the group's, or -1.
	next, committed int64
	// begun means that some record has been understood, now or in an earlier run.
	begun bool
	// stale is the time up to which notifications concern what is already behind.
	stale schemas.Time
	// When a record last came, the other topics were read, the topic was checked and the offset was stored.
	active, polled, checked, stored time.Time
}

func (s *session) run(ctx context.Context) error {
	s.heartbeats = s.tail(s.cfg.HeartbeatTopic, keptHeartbeats)
	s.markers = s.tail(s.cfg.TransactionTopic, keptMarkers)
	s.notifications = s.tail(s.cfg.NotificationTopic, keptNotifications)
	if err := s.open(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		err := s.step(ctx)
		if errors.Is(err, streams.ErrOutOfRange) {
			err = s.skipLoss(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) step(ctx context.Context) error {
	if time.Since(s.polled) >= s.limits.poll {
		if err := s.poll(ctx); err != nil {
			return err
		}
	}
	var batch streams.Batch
	if err := s.retry(ctx, "read "+s.cfg.Topic, func() (err error) {
		batch, err = s.log.Fetch(ctx, s.cfg.Topic, 0, s.next, s.limits.poll)
		return err
	}); err != nil {
		return err
	}
	s.await(batch.End)
	if err := s.follow(ctx, batch.Records); err != nil {
		return err
	}
	s.next = batch.Next
	s.settle(s.next >= batch.End)
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.metrics.lag.Set(float64(max(batch.End-s.next, 0)))
	s.setReady(s.readiness(s.next >= batch.End))
	return nil
}

func (s *session) poll(ctx context.Context) error {
	if time.Since(s.checked) >= s.limits.check {
		if err := s.checkTopic(ctx); err != nil {
			return err
		}
	}
	defer func() { s.polled = time.Now() }()
	return s.retry(ctx, "read the connector's topics", func() error { return s.readSigns(ctx) })
}

func (s *session) follow(ctx context.Context, records []streams.Record) error {
	for i, record := range records {
		cause, err := s.read(ctx, record)
		if err == nil && cause != nil {
			err = s.reject(ctx, record.Offset, cause)
		}
		if err != nil {
			return err
		}
		s.next, s.begun, s.active, s.beats.busy = record.Offset+1, s.begun || cause == nil, time.Now(), true
		if n := len(s.out); n >= maxUncommitted && (s.scan == nil || n >= maxAppend) && i < len(records)-1 {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// read follows one record, or gives the cause why it cannot.
func (s *session) read(ctx context.Context, record streams.Record) (cause, err error) {
	if len(record.Value) == 0 {
		return s.tombstone(record), nil
	}
	var (
		fields map[string]any
		schema *shape
	)
	if err := s.retry(ctx, "read a schema", func() error {
		if fields, schema, cause = s.decoder.decode(ctx, record.Value); errors.Is(cause, errRegistry) {
			return cause
		}
		return nil
	}); err != nil || cause != nil {
		return cause, err
	}
	e, cause := open(fields, schema)
	if cause != nil {
		return cause, nil
	}
	if e.flat {
		s.warnOfFlattening()
	}
	return s.take(record, e), nil
}

// reject keeps a first record that a wrong setting explains, so that mending the setting loses nothing.
func (s *session) reject(ctx context.Context, offset int64, cause error) error {
	if _, setup := errors.AsType[setupError](cause); setup && !s.begun {
		return setupError{fmt.Errorf("the record at offset %d of %s cannot be used: %w", offset, s.cfg.Topic, cause)}
	}
	s.metrics.deadLetters.Inc()
	s.lose(offset, gapUnreadable, fmt.Errorf("offset %d: %w", offset, cause))
	return s.deadLetter(ctx, offset, cause)
}

func (s *session) deadLetter(ctx context.Context, offset int64, cause error) error {
	return s.retry(ctx, "write a dead letter", func() error { return s.topology.DeadLetter(ctx, s.cfg.Topic, 0, offset, cause) })
}

// flush makes the events durable, and only then moves the offset.
func (s *session) flush(ctx context.Context) error {
	if err := s.emit(ctx, s.out...); err != nil {
		return err
	}
	s.out = nil
	// An offset also says to the next run that the store has had its scan, or a gap.
	next := s.resumeAt(s.next)
	due := s.emptied || time.Since(s.stored) >= recommitEvery
	if !s.vouched || next == s.committed && !due {
		return nil
	}
	if s.emptied {
		s.notifications.used = maps.Clone(s.notifications.next)
	}
	if err := s.retry(ctx, "commit "+s.cfg.Topic, func() error {
		err := s.term.Held(ctx)
		if err == nil {
			err = s.log.Commit(ctx, s.group, s.cfg.Topic, 0, next)
		}
		if err == nil && due && s.notifications != nil {
			err = s.notifications.save(ctx, s.group)
		}
		return err
	}); err != nil {
		return err
	}
	if s.committed, s.emptied, s.reported = next, false, ""; due {
		s.stored = time.Now()
	}
	return nil
}

func (s *session) readiness(drained bool) error {
	switch {
	case s.scan != nil && !s.vouched:
		return errors.New("reading the connector's snapshot")
	case !drained && s.Ready() != nil:
		return errors.New("catching up with " + s.cfg.Topic)
	case !s.vouched:
		return fmt.Errorf("%w: %s has had no record yet", ErrWaiting, s.cfg.Topic)
	case s.heartbeats != nil && s.timeout > 0 && time.Since(s.beat.Time()) > s.timeout:
		return fmt.Errorf("the connector has sent no heartbeat to %s for over %s", s.cfg.HeartbeatTopic, s.timeout)
	default:
		return nil
	}
}

package debezium

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const (
	// lookBack is how many offsets before the committed one are read again, to know where the stream was.
	lookBack = 1000
	// The settings of the topic, if the feed has to make it.
	retention      = 7 * 24 * time.Hour
	maxRecordBytes = 8 << 20
)

// open waits for the topic, and finds the place to go on from.
func (s *session) open(ctx context.Context) (err error) {
	if err := s.notifications.resume(ctx, s.group); err != nil {
		return err
	}
	if err := s.awaitTopic(ctx); err != nil {
		return err
	}
	if err := s.checkTopic(ctx); err != nil {
		return err
	}
	if s.committed, err = s.log.Committed(ctx, s.group, s.cfg.Topic, 0); err != nil {
		return err
	}
	start, end, err := s.log.Bounds(ctx, s.cfg.Topic, 0)
	switch {
	case err != nil:
		return err
	case s.committed < 0:
		s.next = start
		if s.broken = start > 0; s.broken {
			s.forgetReports(schemas.TimeOf(time.Now()))
		}
		return nil
	case s.committed <= end:
		err = s.recall(ctx, max(start, s.committed-lookBack))
	}
	s.next, s.begun, s.vouched = s.committed, s.committed > 0, true
	return err
}

// awaitTopic makes the topic of a table that the connector has found empty, since the connector does not.
func (s *session) awaitTopic(ctx context.Context) error {
	for began := time.Now(); ; {
		_, err := s.log.Partitions(ctx, s.cfg.Topic)
		if !errors.Is(err, streams.ErrNoTopic) {
			return err
		}
		missing := fmt.Errorf("%w: there is no topic %s yet", ErrWaiting, s.cfg.Topic)
		if err := s.notifications.read(ctx, s.takeNotification); err != nil {
			return err
		}
		if n := len(s.reports); n > 0 && s.reports[n-1].rows == 0 {
			return nil
		}
		if s.setReady(missing); time.Since(began) > s.limits.topicWait {
			_ = s.blind(ctx, missing) // It fails only when ctx ends.
		}
		if err := pause.For(ctx, 4*s.limits.poll); err != nil {
			return err
		}
	}
}

// checkTopic refuses a topic on which a scan's end, a truncate or a commit could overtake what it covers.
func (s *session) checkTopic(ctx context.Context) error {
	n, err := s.log.Partitions(ctx, s.cfg.Topic)
	if n > 1 {
		return setupError{fmt.Errorf("topic %s has %d partitions, and only one keeps the table's changes in order: "+
			"give memvigil a connector of its own, with topic.creation.default.partitions=1", s.cfg.Topic, n)}
	}
	if s.checked.IsZero() && (err == nil || errors.Is(err, streams.ErrNoTopic)) {
		err = s.log.Ensure(ctx, streams.Topic{Name: s.cfg.Topic, Partitions: 1, Retention: retention, MaxRecordBytes: maxRecordBytes})
	}
	s.checked = time.Now()
	return err
}

// recall follows the records before the committed offset again, and drops their events.
func (s *session) recall(ctx context.Context, from int64) error {
	s.broken = from > 0
	for from < s.committed {
		batch, err := s.log.Fetch(ctx, s.cfg.Topic, 0, from, 0)
		if err != nil || batch.Next <= from {
			return err
		}
		for _, record := range batch.Records {
			if record.Offset >= s.committed {
				break
			}
			cause, err := s.read(ctx, record)
			if err != nil {
				return err
			} else if cause != nil {
				s.lose(record.Offset, gapUnreadable, cause)
			}
		}
		from, s.out = batch.Next, nil
	}
	s.commit()
	s.closeScan(false)
	s.out = nil
	if s.sent == 0 && s.broken {
		s.forgetReports(schemas.TimeOf(time.Now()))
	} else {
		s.forgetReports(s.sent)
	}
	return nil
}

// forgetReports keeps an old snapshot of an empty table from ending a later gap.
func (s *session) forgetReports(until schemas.Time) {
	s.stale, s.reports = until, slices.DeleteFunc(s.reports, func(r report) bool { return r.ended <= until })
}

// skipLoss goes to the topic's start when the next offset is not in it.
func (s *session) skipLoss(ctx context.Context) error {
	start, end, err := s.log.Bounds(ctx, s.cfg.Topic, 0)
	if err != nil || start <= s.next && s.next <= end {
		return err
	}
	loss := fmt.Errorf("offsets %d to %d of %s expired before they were read", s.next, start-1, s.cfg.Topic)
	if s.next > end {
		loss = fmt.Errorf("%s ends at %d but was read to %d: it was made anew, or lost records", s.cfg.Topic, end, s.next)
	}
	s.metrics.losses.Inc()
	if err := s.deadLetter(ctx, s.next, loss); err != nil {
		return err
	}
	// The pending transaction may lack the last version of a row.
	if s.pending != nil && !s.ended(s.pending) {
		s.pending = nil
	}
	s.commit()
	s.lose(s.next, gapLost, loss)
	s.closeScan(false)
	s.forgetReports(schemas.TimeOf(time.Now()))
	s.next, s.beats = start, beats{}
	return s.flush(ctx)
}

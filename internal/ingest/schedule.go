package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

const (
	// missedAudits times audit.every is the default audit_interval.
	missedAudits = 3
	// scheduledID begins the ids of the schedule's events.
	scheduledID = "scheduled-"
	// feedPoll is how soon a schedule sees that this process has the slot.
	feedPoll   = 250 * time.Millisecond
	auditRetry = time.Minute
	// searchSpan is how many records of broadcast are searched at a time.
	searchSpan = 10_000
)

// schedule audits one Postgres store. All that it knows comes from the log, so
// neither a restart nor a lost data folder puts an audit off or moves the baseline.
type schedule struct {
	*auditor
	store, baseline string
	every           time.Duration

	// searched is the offset of broadcast up to which the next two are right.
	searched int64
	// taken says that the baseline exists, or that the log cannot rule it out.
	taken bool
	// last is when it was taken or audited on schedule, whichever is later.
	last time.Time
}

func (a *auditor) runSchedule(ctx context.Context, of *store) error {
	if of.audit == nil {
		return nil
	}
	s := &schedule{auditor: a, store: of.name, baseline: cmp.Or(of.audit.Baseline, config.DefaultBaseline), every: of.audit.Every}
	for wait := time.Duration(0); pause.For(ctx, wait) == nil; {
		if wait = feedPoll; of.feed.Ready() != nil {
			continue
		}
		next, err := s.step(ctx)
		if wait = next; err != nil && ctx.Err() == nil {
			wait = min(s.every, auditRetry)
			slog.Warn("a scheduled audit could not be made, and will be tried again", "store", s.store, "in", wait, "reason", err)
		}
	}
	return nil
}

// step audits if that is due, and returns how long to wait.
func (s *schedule) step(ctx context.Context) (time.Duration, error) {
	if err := s.recall(ctx); err != nil {
		return 0, err
	}
	if wait := time.Until(s.last.Add(s.every)); wait > 0 {
		return wait, nil
	}
	over, err := s.turn(ctx, s.store)
	if err != nil {
		return 0, err
	}
	defer over()
	seen, err := s.feedOf(s.store).Scan(ctx)
	if err != nil {
		return 0, err
	}
	// Someone may have taken the baseline meanwhile.
	if err := s.recall(ctx); err != nil {
		return 0, err
	}
	if !s.taken {
		if err := s.conclude(ctx, s.event(schemas.TypeBaseline), seen); err != nil {
			return 0, err
		}
		slog.Info("took the first baseline", "store", s.store, "baseline", s.baseline, "root", seen.Root, "rows", seen.Rows)
	}
	return s.every, s.conclude(ctx, s.event(schemas.TypeAudit), seen)
}

func (s *schedule) event(kind schemas.Type) *schemas.Event {
	return &schemas.Event{Type: kind, ID: scheduledID + rand.Text(), Store: s.store, Baseline: s.baseline}
}

// recall searches broadcast from its end back, since heartbeats make it long
// and the last audit is near the end.
func (s *schedule) recall(ctx context.Context) error {
	topic := s.topology.Name(topology.Broadcast)
	start, end, err := s.topology.Log.Bounds(ctx, topic, 0)
	if err != nil {
		return err
	}
	floor := max(start, s.searched)
	for to, found := end, false; to > floor && !found; to -= searchSpan {
		if found, err = s.search(ctx, topic, max(floor, to-searchSpan), to); err != nil {
			return err
		}
	}
	s.taken, s.searched = s.taken || start > s.searched, end
	return nil
}

func (s *schedule) search(ctx context.Context, topic string, from, to int64) (found bool, err error) {
	for from < to {
		batch, err := s.topology.Log.Fetch(ctx, topic, 0, from, time.Second)
		if err != nil {
			return false, err
		}
		for _, record := range batch.Records {
			// What cannot be read was no baseline to the detector either.
			if e, err := schemas.DecodeAs[*schemas.Event](record.Value); err == nil && s.counts(e) {
				found, s.taken, s.last = true, true, e.Stamp.Appended.Time()
			}
		}
		from = batch.Next
	}
	return found, nil
}

// counts leaves out audits by hand: only a scheduled one shows that the baseline exists.
func (s *schedule) counts(e *schemas.Event) bool {
	return e.Store == s.store && e.Baseline == s.baseline &&
		(e.Type == schemas.TypeBaseline || e.Type == schemas.TypeAudit && strings.HasPrefix(e.ID, scheduledID))
}

package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/feeds"
)

const (
	stateFormat = 1
	// A place in the stream is saved after busyBeats heartbeats if the WAL has
	// grown, and otherwise after idleBeats.
	busyBeats, idleBeats = 3, 60
	// partingWait is for the save with which a session ends.
	partingWait = 2 * time.Second
)

// state is all that a feed's next holder needs. It names no row.
type state struct {
	Format     int        `json:"format"`
	Checkpoint checkpoint `json:"checkpoint"`
	Watch      watchState `json:"watch"`
}

// decodeState makes up for a missing or damaged state with a scan.
func decodeState(text json.RawMessage) (state, error) {
	var s state
	if text == nil {
		return state{Watch: watchState{Owed: true}}, nil
	}
	damaged := json.Unmarshal(text, &s) != nil || s.Checkpoint.Epoch == 0
	if s.Format > stateFormat {
		return s, setupErrorf("the checkpoint has format %d, and this memvigil reads %d; upgrade this process", s.Format, stateFormat)
	}
	if damaged {
		return state{Checkpoint: checkpoint{progress: progress{Gap: gapCheckpointLost}}, Watch: watchState{Owed: true}}, nil
	}
	return s, nil
}

// journal keeps the state on the feeds topic.
type journal struct {
	term *feeds.Term
	// delivered goes with each save once the stream runs. A gap makes the detector
	// forget positions, so what came before one must not be sent again.
	delivered atomic.Pointer[progress]

	// mu is held throughout a save.
	mu    sync.Mutex
	state state
	at    time.Time
}

// save writes the state as change leaves it, if that is news or the last is getting old.
func (j *journal) save(ctx context.Context, change func(*state)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := j.state
	next.Format = stateFormat
	if at := j.delivered.Load(); at != nil {
		next.Checkpoint.progress = *at
	}
	if change(&next); next.Checkpoint.Epoch == 0 || reflect.DeepEqual(next, j.state) && time.Since(j.at) < feeds.RewriteEvery {
		return nil
	}
	if err := j.term.Save(ctx, next); err != nil {
		return fmt.Errorf("save the checkpoint: %w", err)
	}
	j.state, j.at = next, time.Now()
	return nil
}

func (j *journal) saved() (progress, time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state.Checkpoint.progress, j.at
}

// record waits out a short outage of the log.
func (s *session) record(ctx context.Context, change func(*state)) error {
	return s.persist(ctx, func() error { return s.journal.save(ctx, change) })
}

func (s *session) saveCheckpoint(ctx context.Context) error {
	return s.record(ctx, func(next *state) { next.Checkpoint = s.saved })
}

// saveProgress saves what the stream has delivered, if that is due, and returns
// the position up to which a successor could account for the slot.
func (s *session) saveProgress(ctx context.Context, at progress) (lsn, error) {
	saved, when := s.journal.saved()
	beats := time.Duration(idleBeats)
	if at.Last != saved.Last || at.Position > saved.Position {
		beats = busyBeats
	}
	if time.Since(when) < beats*s.heartbeat {
		return saved.Position, nil
	}
	err := s.record(ctx, func(*state) {})
	saved, _ = s.journal.saved()
	return saved.Position, err
}

// part spares the next session what this one has delivered.
func (s *session) part(ctx context.Context, at progress) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingWait)
	defer cancel()
	s.journal.delivered.Store(&at)
	return s.journal.save(ctx, func(*state) {})
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

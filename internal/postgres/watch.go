package postgres

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/schemas"
)

// maxStates limits the catalog's states that are remembered one by one. A digest stands for the rest.
const maxStates = 256

// errLookAgain means that a fault of the table itself came between two looks. It is the one to report.
var errLookAgain = errors.New("the table changed while its catalog was being read")

// watch follows what a change stream cannot show. Its gaps leave the stream
// running, so that the store is blind but no less watched, and holds no WAL.
type watch struct {
	// mu is held from a look at the catalog until what it found is on the log.
	mu    sync.Mutex
	state watchState
	// upsets counts the times that a scan became owed, and wake tells the scanner.
	upsets   int
	wake     chan struct{}
	policies map[uint32]policies
}

// watchState outlives a restart.
type watchState struct {
	// Scanned is when the last scan of any kind ended, and Rows is what it listed.
	Scanned time.Time `json:"scanned,omitzero"`
	Rows    int       `json:"rows"`
	// Attempts counts the periodic scans begun since.
	Attempts int `json:"attempts,omitempty"`
	// Owed asks for a scan at once.
	Owed  bool             `json:"owed,omitempty"`
	Marks map[uint32]marks `json:"marks"`
	// Unintended are the catalog's states that keep the store blind, each as its kind and a digest.
	Unintended []string `json:"unintended,omitempty"`
}

func newWatch(state watchState) *watch {
	return &watch{state: state, wake: make(chan struct{}, 1), policies: map[uint32]policies{}}
}

func (w *watch) get() watchState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

// remember needs the watch's lock.
func (s *session) remember(ctx context.Context, next watchState) error {
	if reflect.DeepEqual(next, s.watch.state) {
		return nil
	}
	if err := s.record(ctx, func(saved *state) { saved.Watch = next }); err != nil {
		return err
	}
	s.watch.state = next
	return nil
}

// review compares the catalog with what was last seen of it.
func (s *session) review(ctx context.Context, conn *pgx.Conn) error {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	last, next := s.watch.state, s.watch.state
	next.Marks = map[uint32]marks{}
	var (
		states []string
		gap    gapError
		owed   bool
	)
	for _, t := range s.table.watched() {
		var now *outlook
		err := s.briefly(ctx, conn, func(ctx context.Context) (err error) {
			now, err = s.lookAt(ctx, conn, t)
			return err
		})
		if err != nil || now == nil {
			return err
		}
		if before, known := last.Marks[t.oid]; known {
			if cause := now.since(before); cause != "" {
				gap = cause
			}
			// An unlogged table's edits are not in the WAL.
			owed = owed || now.File != before.File && !now.pinnedLogged && s.cfg.Streams()
		}
		next.Marks[t.oid] = now.marks
		states = append(states, slices.DeleteFunc(now.states, s.cfg.Intends)...)
	}
	next.Unintended = digests(states)
	if i := slices.IndexFunc(next.Unintended, func(state string) bool { return !slices.Contains(last.Unintended, state) }); i >= 0 {
		gap = gapOf(next.Unintended[i])
	}
	if gap != "" && s.checkCatalog(ctx, conn) != nil {
		return errLookAgain
	}
	s.setUnintended(states)
	if gap != "" || owed || len(next.Unintended) == 0 && len(last.Unintended) > 0 {
		return s.upset(ctx, next, gap)
	}
	return s.remember(ctx, next)
}

// since says what has happened that the stream would not show.
func (m marks) since(before marks) gapError {
	switch {
	case m.File != before.File && m.Columns != before.Columns:
		return gapRewritten
	case slices.ContainsFunc(m.Hooks, func(hook string) bool { return !slices.Contains(before.Hooks, hook) }):
		return gapWriteHook
	default:
		return ""
	}
}

func digests(states []string) (short []string) {
	for i, state := range states[:min(len(states), maxStates)] {
		if i == maxStates-1 {
			state = strings.Join(states[i:], "\x00")
		}
		short = append(short, gapOf(state).reason()+":"+digest(state))
	}
	return short
}

func gapOf(state string) gapError {
	kind, _, _ := strings.Cut(state, ":")
	return gapError(kind)
}

// upset announces gap, if there is one, and asks for a scan. It needs the watch's lock.
func (s *session) upset(ctx context.Context, next watchState, gap gapError) error {
	if gap != "" {
		s.log.Warn("the stream may not show all that readers see, so the table will be scanned again", "reason", gap.reason())
		if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeGap, Reason: gap.reason()}); err != nil {
			return err
		}
	}
	next.Owed = true
	s.watch.upsets++
	err := s.remember(ctx, next)
	select {
	case s.watch.wake <- struct{}{}:
	default:
	}
	return err
}

package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

const (
	// maxAttempts is how many periodic scans in a row may be left unfinished before the store is blind.
	maxAttempts = 3
	// scanRetry is the pause after one that failed, unless the interval is less.
	scanRetry = time.Minute
	// Each attempt is catchUp times as fast as the last, so that restarts cannot keep a long scan from ending.
	catchUp = 4
)

// scanDue fires when a periodic scan should begin, and not before retry.
func (s *session) scanDue(retry time.Time) <-chan time.Time {
	state := s.watch.get()
	every := s.cfg.ScanInterval(state.Rows)
	switch {
	case state.Owed || state.Attempts > 0:
		return time.After(time.Until(retry))
	case every == 0:
		return nil
	default:
		// The minimum is for a clock that was set back.
		return time.After(max(min(time.Until(state.Scanned.Add(every)), every), time.Until(retry)))
	}
}

// scanPeriodically gives way to a scan that someone waits for, and returns
// that. It also gives up when a gap means that its end would mend nothing.
func (s *session) scanPeriodically(streaming, life context.Context) (next *scanRequest, retry time.Time) {
	s.watch.begin()
	ctx, cancel := context.WithCancel(streaming)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- scrub(s.attempt(ctx, life)) }()
	select {
	case err := <-done:
		if err == nil || streaming.Err() != nil {
			return nil, retry
		}
		pause := min(scanRetry, cmp.Or(s.cfg.ScanInterval(0), scanRetry))
		s.log.Warn("a periodic scan failed, and will be tried again", "in", pause, "reason", err)
		return nil, time.Now().Add(pause)
	case next = <-s.scans:
	case <-s.watch.wake:
	}
	cancel()
	<-done
	return next, retry
}

func (s *session) attempt(ctx, life context.Context) error {
	rate, err := s.countAttempt(ctx)
	if err != nil {
		return err
	}
	return s.sideScan(ctx, life, func(ctx context.Context, side *session) (int, error) { return side.scanPages(ctx, rate) })
}

// countAttempt does so before the scan, so that a crash counts too. It returns
// the pace in rows a second, which is 0 for a scan that is owed: that one does not pause.
func (s *session) countAttempt(ctx context.Context) (rate float64, err error) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	next := s.watch.state
	if next.Attempts++; next.Attempts == maxAttempts+1 {
		return 0, s.upset(ctx, next, gapScanFailed)
	}
	if !next.Owed {
		rate = float64(cmp.Or(s.cfg.ScanRate, config.DefaultScanRate))
		for range min(next.Attempts, maxAttempts) - 1 {
			rate *= catchUp
		}
	}
	return rate, s.remember(ctx, next)
}

package mcp

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

const (
	watchEvery = time.Second
	// judgedWithin is how long an edit may take to reach the quarantine. Until
	// then, its absence there does not release it.
	judgedWithin = 5 * time.Minute
)

// watch takes a turn when the file is touched, the spool has events or a heartbeat is due.
func (m *memory) watch(ctx context.Context) {
	var last os.FileInfo
	var beat time.Time
	var lastProblem string
	for ticks := time.Tick(min(watchEvery, m.Heartbeat)); ; {
		info, _ := os.Stat(m.File)
		spooled, _ := m.link.spool.size()
		if due := time.Since(beat) >= m.Heartbeat; due || spooled > 0 || !untouched(last, info) {
			if last = info; due {
				beat = time.Now()
			}
			problem := m.upkeep(ctx, due)
			if problem != "" && problem != lastProblem && ctx.Err() == nil {
				slog.Warn("memory is unavailable", "cause", problem)
			}
			lastProblem = problem
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (m *memory) upkeep(ctx context.Context, beat bool) (problem string) {
	err := m.turn(ctx, func() error {
		// A heartbeat is never spooled: the next one says more.
		if problem = m.graph.fault; beat && m.link.down == nil && m.state.Enrolled {
			if _, unsent := m.link.send(ctx, []*schemas.Event{m.event(schemas.TypeHeartbeat, "")}); len(unsent) == 0 {
				m.learnHolds(ctx)
			}
		}
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return problem
}

// learnHolds copies the quarantine, which has keys that no read here has asked for.
func (m *memory) learnHolds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	listed, whole := map[string]bool{}, true
	for entry, err := range m.Agent.Quarantine(ctx, client.Query{Store: m.Store, Warn: func(string) { whole = false }}) {
		if err != nil {
			slog.Debug("cannot list the quarantine", "error", err)
			return
		}
		if key := entry.Verdict.Key; key != "" {
			listed[key] = true
			m.state.hold(key)
		}
	}
	maps.DeleteFunc(m.state.Held, func(key string, since time.Time) bool {
		return whole && !listed[key] && time.Since(since) > judgedWithin
	})
}

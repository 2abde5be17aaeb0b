package backtest

import (
	"context"
	"slices"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// merger yields all partitions' inputs in order of time. Each partition's own
// order is kept, whatever the stamps say, so a store-wide event comes once,
// when every partition has reached its copy.
type merger struct {
	ctx      context.Context
	lanes    []*lane
	until    schemas.Time
	progress *Progress
}

func (s *survey) merge(ctx context.Context, until schemas.Time, progress *Progress) (*merger, error) {
	m := &merger{ctx: ctx, lanes: s.lanes, until: until, progress: progress}
	for _, l := range m.lanes {
		if err := m.advance(l); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *merger) advance(l *lane) (err error) {
	if l.head, err = l.next(m.ctx, m.until, m.progress); l.head == nil {
		return err
	}
	if e, ok := l.head.Input.(*schemas.Event); ok && e.Type == schemas.TypeResolve && len(e.Findings) > 0 {
		l.head.Accepted, err = l.accepted(m.ctx, e, l.head.Places[0].Offset)
	}
	return err
}

func (m *merger) next() (*replay.Step, error) {
	var first *lane
	for _, l := range m.lanes {
		if l.head != nil && (first == nil || l.clock < first.clock) && m.ready(seqOf(l.head)) {
			first = l
		}
	}
	if first == nil {
		return nil, nil
	}
	seq := seqOf(first.head)
	if step := first.head; seq == 0 {
		return step, m.advance(first)
	}
	var step *replay.Step
	for _, l := range m.lanes {
		if l.head == nil || seqOf(l.head) != seq {
			continue
		}
		if step == nil {
			step = l.head
		} else {
			step.Places = append(step.Places, l.head.Places...)
		}
		if err := m.advance(l); err != nil {
			return nil, err
		}
	}
	return step, nil
}

// ready reports whether no partition has anything to come before its copy of that store-wide event.
func (m *merger) ready(seq int64) bool {
	return seq == 0 || !slices.ContainsFunc(m.lanes, func(l *lane) bool { return l.head != nil && l.seq < seq })
}

// seqOf is zero for all but a store-wide event.
func seqOf(s *replay.Step) int64 {
	if e, ok := s.Input.(*schemas.Event); ok {
		return e.Stamp.Seq
	}
	return 0
}

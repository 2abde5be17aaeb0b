package backtest

import (
	"context"
	"slices"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// lane is one partition of events, and the verdicts that were published for it.
type lane struct {
	number                 int
	events, verdicts, info cursor
	// judged is the detectors' committed offset, if that was asked for.
	judged int64

	clock schemas.Time
	// seq is the last store-wide event that it has passed.
	seq int64
	// stopped says that a record was too late, and stop is its offset.
	stopped bool
	stop    int64

	// head is its next step, while it is being merged.
	head *replay.Step
	// cleared is the next of the published verdicts that close a finding.
	cleared *schemas.Verdict
}

func (l *lane) cursorOf(topic string) *cursor {
	switch topic {
	case topology.Verdicts:
		return &l.verdicts
	case topology.VerdictsInfo:
		return &l.info
	default:
		return &l.events
	}
}

// next returns nil at the end. The first record that is too late becomes a
// last tick, so that the timers that were due before then still fire.
func (l *lane) next(ctx context.Context, until schemas.Time, progress *Progress) (*replay.Step, error) {
	for !l.stopped {
		record, err := l.events.record(ctx)
		if record == nil {
			return nil, err
		}
		step := new(replay.Step)
		if step.Input, err = l.events.decode(record); err != nil {
			return nil, err
		}
		if (Window{Until: until}).over(step.At()) {
			l.stopped, l.stop, step.Input = true, record.Offset, tick(until-1)
			progress.total.Add(record.Offset + 1 - l.events.end)
		}
		progress.read.Add(1)
		switch e := step.Input.(type) {
		case *schemas.Event:
			step.Input = l.once(e)
		case *schemas.Feedback:
		default:
			continue
		}
		l.clock = max(l.clock, step.At())
		step.Places = []replay.Place{{Partition: l.number, Offset: record.Offset, Appended: step.At()}}
		return step, nil
	}
	return nil, nil
}

// once makes a second copy of a store-wide event the tick that the detector takes it for.
func (l *lane) once(e *schemas.Event) *schemas.Event {
	switch {
	case e.Type.Keyed():
		e.Stamp.Seq = 0
	case e.Stamp.Seq > l.seq:
		l.seq = e.Stamp.Seq
	case e.Stamp.Seq != 0:
		return tick(e.Stamp.Appended)
	}
	return e
}

// accepted returns the kinds of the findings that a resolve listed and did
// close. Their ids mean nothing to a run that makes its own feedback.
func (l *lane) accepted(ctx context.Context, e *schemas.Event, offset int64) (kinds []string, _ error) {
	for l.cleared == nil || l.cleared.Origin.Offset <= offset {
		if v := l.cleared; v != nil && v.Origin.Offset == offset && slices.Contains(e.Findings, v.Finding) && !slices.Contains(kinds, v.Clears) {
			kinds = append(kinds, v.Clears)
		}
		l.cleared = nil
		record, err := l.verdicts.record(ctx)
		if record == nil {
			return kinds, err
		}
		m, err := l.verdicts.decode(record)
		if err != nil {
			return nil, err
		}
		if v, ok := m.(*schemas.Verdict); ok && v.Kind == schemas.KindCleared && v.Origin.Offset < l.events.end {
			l.cleared = v
		}
	}
	return kinds, nil
}

package backtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/topology"
)

// restore gives each partition that was trimmed the state of its oldest
// snapshot that the log goes on from. Any other is judged from its start.
func (r *run) restore(ctx context.Context, s *survey) error {
	for _, l := range s.lanes {
		if l.events.start > 0 {
			if err := r.loadSnapshot(ctx, s, l); err != nil {
				return fmt.Errorf("partition %d of %s was trimmed below offset %d, and cannot be judged without state from there on: %w",
					l.number, l.events.topic, l.events.start, err)
			}
			s.level = max(s.level, l.clock+1)
		}
		r.Progress.total.Add(l.events.end - l.events.next)
	}
	switch {
	case s.level == 0:
	case r.Since != 0 && r.Since < s.level, r.over(s.level):
		return fmt.Errorf("the log was trimmed, and its snapshots let it be judged only from %s on; give a window that begins no earlier", s.level)
	default:
		r.Since = max(r.Since, s.level)
		r.note("The log was trimmed, so state comes from snapshots, and nothing before %s is judged again.", s.level)
	}
	return nil
}

func (r *run) loadSnapshot(ctx context.Context, s *survey, l *lane) error {
	if s.Snapshots == nil {
		return errors.New("the configuration names no snapshots; give the --config that memvigil runs with")
	}
	bucket, err := snapshot.Open(*s.Snapshots)
	if err != nil {
		return err
	}
	shelf := snapshot.Shelf{Bucket: bucket, Identity: state.Identity{Topic: s.Prefix + topology.Events, Partition: l.number, Partitions: len(s.lanes)}}
	if shelf.Identity.Log, err = s.ID(ctx); err != nil {
		return err
	}
	all, err := shelf.List(ctx)
	if err = errors.Join(err, os.MkdirAll(r.folder(stateFolder), 0o700)); err != nil {
		return err
	}
	dir, scratch := replay.Folder(r.folder(stateFolder), l.number, len(s.lanes))
	for _, snap := range slices.Backward(all) {
		if snap.Err != nil || snap.Offset < l.events.start || snap.Offset > l.events.end {
			continue
		}
		clock, err := l.clockOf(ctx, snap.Manifest)
		if err == nil {
			err = shelf.Load(ctx, snap, dir, nil)
		}
		if snapshot.Unusable(err) {
			r.note("Snapshot %s of partition %d was passed over: %v.", snap.Name, l.number, err)
			continue
		} else if err != nil {
			return err
		}
		l.clock, l.events.start, l.events.next = clock, snap.Offset, snap.Offset
		return state.Rebind(dir, shelf.Identity, scratch)
	}
	return errors.New(`no snapshot fits; see "memvigil snapshots"`)
}

// clockOf returns the time that a snapshot had reached, and checks that it is of this log.
func (l *lane) clockOf(ctx context.Context, m snapshot.Manifest) (schemas.Time, error) {
	if m.Position.Sum == 0 || m.Position.Last < l.events.start {
		return schemas.TimeOf(m.Taken), nil
	}
	last := l.events
	last.next = m.Position.Last
	record, err := last.record(ctx)
	switch {
	case err != nil:
		return 0, err
	case record == nil || !m.Position.Follows(record.Offset, record.Value):
		return 0, fmt.Errorf("%w: offset %d is not the record that it judged", state.ErrForeign, m.Position.Last)
	}
	input, err := last.decode(record)
	if at := (&replay.Step{Input: input}).At(); at != 0 || err != nil {
		return at, err
	}
	return schemas.TimeOf(m.Taken), nil
}

// level takes every partition of a trimmed log to the same time as it was
// recorded, since a what-if has one clock and the snapshots each have their own.
func (r *run) level(ctx context.Context, s *survey) error {
	if s.level == 0 {
		return nil
	}
	r.note("The what-if takes effect at %s: the snapshots were made without it.", s.level)
	err := s.eachLane(ctx, func(ctx context.Context, l *lane) error {
		err := r.judgeLane(ctx, s, l, s.level, nil)
		if l.stopped {
			r.Progress.total.Add(l.events.end - l.stop)
			l.stopped, l.events.next, l.events.ahead = false, l.stop, nil
		} else {
			l.events.next = l.events.end
		}
		return err
	})
	if err != nil || !r.Diff {
		return err
	}
	return os.CopyFS(r.folder(baselineFolder), os.DirFS(r.folder(stateFolder)))
}

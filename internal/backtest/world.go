package backtest

import (
	"context"
	"slices"
	"strconv"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
)

// world is all partitions on one clock. It drops the recorded feedback and
// ticks, which belong to the verdicts that there were, and makes its own.
type world struct {
	ctx      context.Context
	pipeline *replay.Pipeline
	// amender is nil where nothing is assumed.
	amender *amender
	start
	// open has the kind of each open finding of a key, by its id.
	open *sorter
	// answer is that of the step in hand, if it is a read.
	answer string
}

// start is where a world begins. Only one that takes state over has a clock, and each partition's next offset.
type start struct {
	partitions int
	clock      schemas.Time
	offsets    []int64
}

func (r *run) world(ctx context.Context, folder string, from start, emit func(m schemas.Message, clock schemas.Time) error) (_ *world, err error) {
	w := &world{ctx: ctx, start: from, open: r.sorter()}
	var with []state.Option
	if r.Diff {
		with = append(with, state.Twinned)
	}
	w.pipeline, err = replay.Open(r.folder(folder), from.partitions, func(m schemas.Message) error {
		if err := w.see(m); err != nil {
			return err
		}
		return emit(replay.Unplaced(m), w.pipeline.Clock())
	}, with...)
	if err != nil {
		return nil, err
	}
	w.pipeline.Stop = ctx.Err
	return w, nil
}

func keyText(store, key string) string { return strconv.Quote(store) + strconv.Quote(key) }

func (w *world) see(m schemas.Message) error {
	switch m := m.(type) {
	case *schemas.Answer:
		w.answer = m.Answer
	case *schemas.Verdict:
		switch row := rowKey(keyText(m.Store, m.Key) + m.Finding); {
		case m.Key == "":
		case m.Finding == m.ID:
			return w.open.put(row, []byte(m.Kind))
		case m.Kind == schemas.KindCleared:
			return w.open.put(row, nil)
		}
	}
	return nil
}

func (w *world) step(s *replay.Step) error {
	w.answer = ""
	if w.pipeline.Clock() < w.clock {
		if err := w.pipeline.Advance(w.clock); err != nil {
			return err
		}
	}
	if w.amender != nil {
		if err := w.place(w.amender.due(w.pipeline.Clock(), s.At())...); err != nil {
			return err
		}
	}
	if err := w.pipeline.Advance(s.At()); err != nil || isTick(s.Input) {
		return err
	}
	e, ok := s.Input.(*schemas.Event)
	if !ok {
		// Only what was on its way when the state was taken over is not made anew.
		if f := s.Input.(*schemas.Feedback); f.Origin.Partition >= 0 && int(f.Origin.Partition) < len(w.offsets) && f.Origin.Offset < w.offsets[f.Origin.Partition] {
			return w.pipeline.Deliver(*f)
		}
		return nil
	}
	e, err := w.relist(s, e)
	if err != nil {
		return err
	}
	if w.amender == nil {
		return w.place(e)
	}
	events, err := w.amender.amend(e)
	if err != nil {
		return err
	}
	return w.place(events...)
}

func (w *world) place(events ...*schemas.Event) error {
	for _, e := range events {
		if err := w.pipeline.Advance(e.Stamp.Appended); err != nil {
			return err
		}
		if err := w.pipeline.Place(e); err != nil {
			return err
		}
	}
	return nil
}

// relist gives a resolve that lists findings this world's ids for the kinds that
// it closed. So, as it did then, it counts only while nothing else is open.
func (w *world) relist(s *replay.Step, e *schemas.Event) (*schemas.Event, error) {
	if e.Type != schemas.TypeResolve || len(e.Findings) == 0 {
		return e, nil
	}
	// A plain file can list only ids that a replay of it gave, so the first world to meet it knows their kinds.
	plain := len(s.Places) == 0 && s.Accepted == nil
	relisted := *e
	if relisted.Findings = []string{"none"}; plain || len(s.Accepted) > 0 {
		relisted.Findings = slices.Clone(e.Findings) // A finding in a snapshot has its id still.
	}
	err := w.open.each(w.ctx, keyText(e.Store, e.Key), func(id, kind []byte) error {
		if plain && slices.Contains(e.Findings, string(id)) {
			s.Accepted = append(s.Accepted, string(kind))
		} else if !plain && slices.Contains(s.Accepted, string(kind)) {
			relisted.Findings = append(relisted.Findings, string(id))
		}
		return nil
	})
	return &relisted, err
}

package backtest

import (
	"context"
	"fmt"
	"io"

	"github.com/memvigil/memvigil/internal/replay"
)

// Export writes the log as far as the window's end, as it is stored. The events
// before the window are written too, since the findings within it depend on them.
func Export(ctx context.Context, log *Log, window Window, sealedBy string, w io.Writer, progress *Progress) error {
	s, err := log.survey(ctx, false)
	if err != nil {
		return err
	}
	for _, l := range s.lanes {
		if l.events.start > 0 {
			return fmt.Errorf("partition %d of %s was trimmed below offset %d, and what is left would not replay to the same findings; "+
				`"memvigil replay" can judge the log itself, from its snapshots`, l.number, l.events.topic, l.events.start)
		}
		progress.total.Add(l.events.end)
	}
	steps, err := s.merge(ctx, window.Until, progress)
	if err != nil {
		return err
	}
	out, err := replay.NewWriter(w, replay.Header{Partitions: len(s.lanes), Since: window.Since, Until: window.Until, SealedBy: sealedBy})
	for err == nil {
		var step *replay.Step
		if step, err = steps.next(); err != nil {
			break
		} else if step == nil {
			return out.End()
		}
		progress.judged(step)
		if err = ctx.Err(); err == nil {
			err = out.Write(step)
		}
	}
	return err
}

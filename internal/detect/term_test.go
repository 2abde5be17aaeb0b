package detect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestADeposedFeedRaisesAndClearsNothing(t *testing.T) {
	scan := func(phase string) schemas.Event { return schemas.Event{Type: schemas.TypeScan, Phase: phase} }
	shown := func(kind schemas.Type, value string) schemas.Event {
		return schemas.Event{Type: kind, Key: "k", Hash: hashOf(value)}
	}
	for name, late := range map[string][]schemas.Event{
		"change":    {shown(schemas.TypeChange, "old")},
		"row":       {shown(schemas.TypeRow, "old")},
		"truncate":  {{Type: schemas.TypeTruncate}},
		"scan":      {scan(schemas.PhaseBegin), scan(schemas.PhaseEnd)},
		"heartbeat": {{Type: schemas.TypeHeartbeat}},
	} {
		// outcome is what they cause in a store that term 2 has enrolled, and that has since gone blind.
		outcome := func(term int64) (kinds []string) {
			w, clock := newWorker(t), start
			send := func(term int64, events ...schemas.Event) (outputs []schemas.Message) {
				for _, e := range events {
					clock, e.Store, e.Stamp.Term = clock.Add(time.Minute), "mem", term
					outputs = append(outputs, w.apply(logged{clock, e})...)
				}
				return outputs
			}
			send(0, schemas.Event{Type: schemas.TypeLease, Writer: "agent"})
			send(2, scan(schemas.PhaseBegin), shown(schemas.TypeRow, "new"), scan(schemas.PhaseEnd), schemas.Event{Type: schemas.TypeGap})
			send(0, schemas.Event{Type: schemas.TypeStore, Settings: &schemas.Settings{FeedTimeout: new(time.Second)}}, schemas.Event{Type: schemas.TypeTick})
			w.commit()
			w.crash()
			for _, m := range send(term, append(slices.Clone(late), schemas.Event{Type: schemas.TypeTick})...) {
				if v, ok := m.(*schemas.Verdict); ok {
					kinds = append(kinds, v.Kind)
				}
			}
			return kinds
		}
		if zombie, holder := outcome(1), outcome(2); len(zombie) > 0 || len(holder) == 0 {
			t.Errorf("%s: from a deposed feed it gave %q, and from the holder %q", name, zombie, holder)
		}
	}
}

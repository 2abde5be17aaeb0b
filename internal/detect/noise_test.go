package detect_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// noise is a valid event that follows no story.
func noise(rng *rand.Rand, now schemas.Time) schemas.Event {
	stores, keys := []string{"a", "b", "c"}, []string{"k", "kk"}
	often := func(n int) bool { return rng.IntN(n) == 0 }
	number := func() *int64 { return new(rng.Int64N(4)) }
	when := func() schemas.Time {
		return pick(rng, 0, 0, 0, now.Add(-time.Minute), now.Add(-time.Second), now.Add(3*time.Second))
	}
	maybe := func(d time.Duration) *time.Duration { return pick(rng, nil, nil, new(time.Duration(0)), &d) }
	for {
		e := schemas.Event{
			Type: pick(rng,
				schemas.TypeIntent, schemas.TypeIntent, schemas.TypeIntent, schemas.TypeAck, schemas.TypeAck, schemas.TypeAck, schemas.TypeAbort,
				schemas.TypeRead, schemas.TypeRead, schemas.TypeChange, schemas.TypeChange, schemas.TypeChange, schemas.TypeRow,
				schemas.TypeLease, schemas.TypeDelegate, schemas.TypeTruncate, schemas.TypeHeartbeat, schemas.TypeGap, schemas.TypeScan,
				schemas.TypeWALAppend, schemas.TypeIndexEntry, schemas.TypeCompaction, schemas.TypeStore, schemas.TypeTrust,
				schemas.TypeBaseline, schemas.TypeAudit, schemas.TypeResolve),
			Store: pick(rng, stores...), Key: pick(rng, keys...), At: when(),
			Hash: pick(rng, schemas.Hash{}, hashOf(1), hashOf(2), hashOf(rng.IntN(30))), Claim: pick(rng, schemas.Hash{}, hashOf(1), hashOf(2)),
			Source: pick(rng, nil, []string{"user"}, []string{"web"}), ExpiresAt: when(), Corrects: often(4), Version: pick(rng, nil, number()),
			WriteID: fmt.Sprint(int64(now-start)/20e6, "-", rng.IntN(3)), Writer: "agent", Op: pick(rng, "", "", "", schemas.OpForget, schemas.OpDelete),
			Consolidated: often(4), Absent: often(4), Replica: often(6), Position: pick(rng, nil, []int64{rng.Int64N(50)}),
			Phase:   pick(rng, schemas.PhaseBegin, schemas.PhaseEnd, schemas.PhaseMerged, schemas.PhaseIndexed, schemas.PhaseDropped),
			Segment: pick(rng, "s", "t"), Gen: number(), Offset: number(), Tombstone: often(5), Deleted: often(5), Copy: often(5), ValidFrom: when(),
			Supersedes: pick(rng, nil, &schemas.Address{Offset: *number()}), Prefix: pick(rng, "", "kk"), To: "admin", Since: when(), Until: when(),
			Trusted: often(2), Baseline: "b", Root: pick(rng, "x", "y"), Action: "accept",
			Settings: &schemas.Settings{
				WriteTimeout: maybe(10 * time.Second), ReadLag: maybe(time.Second), Grace: maybe(time.Second), Settle: maybe(5 * time.Second),
				FeedTimeout: maybe(time.Minute), CompactionCycle: maybe(time.Minute), Canonical: new(!often(8)), Verbatim: new(often(2)),
				FeedAttests: new(often(2)), Authority: new(often(6)), Group: new(pick(rng, "g", "g", "")),
				DerivedFrom: pick(rng, nil, &[]string{}, &[]string{pick(rng, stores...)}), IndexOf: new(pick(rng, "", "", "", "a")),
			},
		}
		if often(4) {
			e.Writer, e.Inspect, e.Reason = schemas.WriterReconciler, true, pick(rng, "", model.ReasonErase)
			e.Op, e.Findings = pick(rng, e.Op, e.Op, schemas.OpSetAside, schemas.OpPutBack), pick(rng, nil, []string{"f"})
			e.Settings.Mode = new(pick(rng, schemas.ModeObserve, schemas.ModeRepair))
		}
		for range rng.IntN(3) {
			e.DerivedFrom = append(e.DerivedFrom, schemas.Parent{Store: pick(rng, stores...), Key: pick(rng, keys...), Hash: pick(rng, schemas.Hash{}, hashOf(1))})
		}
		// The round trip drops the fields that its type does not have.
		if record, err := schemas.Encode(&e); err == nil && e.Validate() == nil {
			if decoded, err := schemas.DecodeAs[*schemas.Event](record); err == nil {
				return *decoded
			}
		}
	}
}

// A panic or an endless loop would stop a partition for good, since recovery replays its cause.
func TestAnyValidEventsAreJudgedTheSameAfterACrash(t *testing.T) {
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng, now := rand.New(rand.NewPCG(seed, 3)), start
			steady, shaken, found := newWorker(t), newWorker(t), newFindings(t)
			for n := range 500 {
				now = now.Add(pick(rng, 0, time.Millisecond, time.Millisecond, time.Second, 4*time.Second))
				e := noise(rng, now)
				e.Stamp = schemas.Stamp{Appended: now, Seq: int64(n + 1)}
				inputs := []schemas.Message{&e}
				for i := 0; i < len(inputs); i++ {
					want, err := steady.rules.Apply(inputs[i], steady.next)
					steady.check(err)
					got, err := shaken.rules.Apply(inputs[i], steady.next)
					if steady.next++; err != nil || asJSON(got) != asJSON(want) {
						t.Fatalf("%v after %s:\n got %s\nwant %s", err, asJSON(e), asJSON(got), asJSON(want))
					}
					if i > 5000 {
						t.Fatalf("the feedback of %s does not end", asJSON(e))
					}
					for _, output := range want {
						if _, feedback := output.(*schemas.Feedback); feedback {
							inputs = append(inputs, output)
						}
						steady.check(found.take(output))
					}
					shaken.forgetCaches()
				}
			}
		})
	}
}

func TestFeedbackEndsWhateverOvertakesIt(t *testing.T) {
	for seed := range *seeds / 10 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 4))
			c := newCluster(t, rng, 3)
			for c.clock = start; c.clock < start.Add(time.Minute); c.clock = c.clock.Add(time.Second) {
				for range 8 {
					e := noise(rng, c.clock)
					e.At = min(e.At, c.clock)
					c.append(e)
				}
				c.drain()
			}
		})
	}
}

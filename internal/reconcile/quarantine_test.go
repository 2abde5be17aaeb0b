package reconcile

import (
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
)

func TestAChangeOfModeBeginsAndEndsHolds(t *testing.T) {
	store, err := state.Open(t.TempDir(), state.Identity{Partitions: 1})
	must(t, err)
	defer store.Close()
	q, err := loadQuarantine(store)
	must(t, err)
	var offset int64
	apply := func(v schemas.Verdict) *schemas.Hold {
		offset++
		v.Store, v.Key, v.Origin.Offset = "mem", "k", offset
		return q.apply(&v)
	}
	changed := func(finding string, withhold bool) *schemas.Hold {
		return apply(schemas.Verdict{
			Kind: schemas.KindHoldChanged, Finding: finding, Withhold: withhold, Evidence: `{"kind":"tainted","severity":"critical"}`,
		})
	}

	if hold := apply(schemas.Verdict{ID: "f", Finding: "f", Kind: "divergence", Evidence: `{"would_withhold":true}`}); hold != nil {
		t.Fatalf("observe mode holds %+v", hold)
	}
	for range 2 {
		hold := changed("f", true)
		if v := hold.Verdict; !hold.Open || v.ID != "f" || v.Kind != "divergence" || !v.Withhold || hold.Origin.Offset != offset || q.summary.Open != 1 {
			t.Fatalf("leaving observe mode gives %+v", hold)
		}
		if hold = changed("f", false); hold.Open || hold.Verdict.Clears != "divergence" || q.summary.Open != 0 {
			t.Fatalf("entering observe mode gives %+v", hold)
		}
	}
	if hold := apply(schemas.Verdict{Kind: schemas.KindCleared, Finding: "f"}); hold != nil || store.Get(verdictKey("f")) != nil {
		t.Fatalf("a finding with no hold ends with %+v, or is still kept", hold)
	}
	if v := changed("not kept", true).Verdict; v.Kind != "tainted" || v.Severity != schemas.SeverityCritical {
		t.Fatalf("a finding whose verdict was not kept is held as %+v", v)
	}
}

package backtest

import (
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func without(kind string) func(*schemas.Verdict) *schemas.Verdict {
	return func(v *schemas.Verdict) *schemas.Verdict {
		if v.Kind == kind {
			return nil
		}
		return v
	}
}

func TestAnHonestLogVerifies(t *testing.T) {
	o := judged(t, record(t, 3, story, nil), Options{Verify: true})
	wantLines(t, o.differences)
	if *o.Verified != (Verified{Matched: int64(len(o.verdicts))}) || len(o.verdicts) < 3 || o.Events != 18 {
		t.Errorf("%+v of %d events and %q", o.Verified, o.Events, o.verdicts)
	}
}

func TestVerifyFindsWhatWasDoneToTheTopics(t *testing.T) {
	l := record(t, 1, story, func(v *schemas.Verdict) *schemas.Verdict {
		if v.Key == "page" {
			v.Withhold = false
		}
		return without("divergence")(v)
	})
	// One hides below the high-water mark, and one would hide all that come after it.
	for i, offset := range []int64{0, 1 << 40} {
		l.add(t, topology.Verdicts, 0, &schemas.Verdict{Kind: "cleared", Key: "forged", At: second(300 + i), Origin: schemas.Origin{Offset: offset}})
	}
	verdicts := &l.records[topology.Verdicts][0]
	*verdicts = append(*verdicts, streams.Record{Offset: int64(len(*verdicts)), Value: []byte("{}")})

	o := judged(t, l, Options{Verify: true})
	wantLines(t, o.differences, "extra", "missing divergence prefs at 100", "changed untrusted_source page at 200", "extra cleared forged at 300", "extra cleared forged at 301")
	o = judged(t, l, Options{Verify: true, Window: Window{second(150), second(301)}})
	wantLines(t, o.differences, "extra", "changed untrusted_source page at 200", "extra cleared forged at 300")
}

func TestWhatTheDetectorHasYetToJudgeIsNotMissing(t *testing.T) {
	l := record(t, 1, story, without("tainted"))
	l.behind = 1000
	if o := judged(t, l, Options{Verify: true}); o.Verified.Pending == 0 || o.Verified.Differences() != 0 {
		t.Errorf("%+v", o.Verified)
	}
	// The group's offset lags, but a later verdict shows that the detector had got past it.
	l = record(t, 1, story, without("divergence"))
	l.behind = 1000
	wantLines(t, judged(t, l, Options{Verify: true}).differences, "missing divergence prefs at 100")
}

func TestExpiredInfoIsNotMissing(t *testing.T) {
	// What a store that was never enrolled shows of a new key is indeterminate, which asks for no action.
	events := event(0, `"type":"lease","store":"mem","writer":"agent"`) + change(1, "a", "1") + change(2, "b", "1") + change(3, "c", "1")
	l := record(t, 1, events, func(v *schemas.Verdict) *schemas.Verdict {
		if v.Key == "c" {
			return nil
		}
		return v
	})
	l.starts[Record{Topic: topology.VerdictsInfo}] = 2
	if o := judged(t, l, Options{Verify: true}); *o.Verified != (Verified{Matched: 1, Missing: 1, Expired: 1}) {
		t.Errorf("%+v of %q", o.Verified, o.verdicts)
	}
}

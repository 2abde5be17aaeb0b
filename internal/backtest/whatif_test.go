package backtest

import (
	"slices"
	"testing"
)

func setting(t *testing.T, texts ...string) (opts Options) {
	for _, text := range texts {
		must(t, opts.WhatIf.Set(text))
	}
	opts.Diff = true
	return opts
}

func distrusting(t *testing.T, source string, at int) (opts Options) {
	must(t, opts.WhatIf.Distrust(source, second(at)))
	opts.Diff = true
	return opts
}

func TestWhatIfsOnALogAFileAndAnExport(t *testing.T) {
	l := record(t, 3, story, nil)
	for name, input := range map[string]any{"log": l, "file": story, "export": exported(t, l, Window{})} {
		t.Run(name, func(t *testing.T) {
			diff := func(opts Options) []string {
				return slices.Sorted(slices.Values(judged(t, input, opts).differences))
			}
			wantLines(t, diff(setting(t, "mem.grace=0s", "mem.canonical=true")))
			wantLines(t, diff(distrusting(t, "web:evil", 200)))
			// The trust that was given at 25 does not undo it.
			wantLines(t, diff(distrusting(t, "web:*", 20)), "earlier tainted note at 20", "earlier untrusted_source page at 20", "withheld note from bot at 30")
			wantLines(t, diff(setting(t, "mem.grace=5s")), "later divergence prefs at 105")
			wantLines(t, diff(setting(t, "mem.mode=observe")), "changed divergence prefs at 100", "changed tainted note at 200", "changed untrusted_source page at 200",
				"released note from bot at 210", "released prefs from bot at 110")

			early := distrusting(t, "web:*", 20)
			early.Until = second(150)
			wantLines(t, diff(early), "gained tainted note at 20", "gained untrusted_source page at 20", "withheld note from bot at 30")
			late := setting(t, "mem.grace=1h")
			late.Window = Window{second(50), second(105)}
			wantLines(t, diff(late), "lost divergence prefs at 100")
		})
	}
}

func TestAWiderTrustDoesNotUndoADistrust(t *testing.T) {
	o := judged(t, story, distrusting(t, "web:evil", 20))
	if !slices.Contains(o.differences, "withheld note from bot at 30") {
		t.Errorf("%q", o.differences)
	}
}

func TestAnAcceptCountsUnderOtherIDs(t *testing.T) {
	accept := func(list string) string {
		return story + event(220, `"type":"resolve","store":"mem","key":"prefs","action":"accept","findings":[%q]`, list)
	}
	for list, want := range map[string]bool{"open": true, "another": false} {
		l := record(t, 3, accept(list), nil)
		for _, input := range []any{l, exported(t, l, Window{})} {
			o := judged(t, input, setting(t, "mem.grace=5s"))
			if slices.Contains(o.verdicts, "cleared prefs at 220") != want {
				t.Errorf("with the list %s: %q", list, o.verdicts)
			}
		}
	}
}

func TestBadWhatIfs(t *testing.T) {
	for text, want := range map[string]string{
		"grace=5s": "want STORE.SETTING=VALUE", "mem.grace": "want STORE.SETTING=VALUE", "mem.grase=5s": "unknown setting", "mem.at=1": "unknown setting",
		"mem.grace=5": "duration", "mem.grace=null": "duration", "mem.mode=off": "must be one of", "mem.verbatim=maybe": "verbatim",
	} {
		wantError(t, new(WhatIf).Set(text), want)
	}
	w := setting(t, "a.b.group=1", "a.b.max_lag=1", "a.b.derived_from=x,y", `c.derived_from=["x,y"]`, "d.derived_from=").WhatIf
	wantError(t, w.Set("a.b.group=2"), "twice")
	wantError(t, w.Distrust("", 0), "source")
	wantError(t, backtest(t, story, setting(t, "men.grace=5s")).err, `store named "men"`)
	wantError(t, backtest(t, story, setting(t, "mem.derived_from=mem")).err, "cycle")
	if o := judged(t, story, distrusting(t, "web:evel", 0)); !slices.Contains(o.Notes, `No event that was judged names the source "web:evel".`) {
		t.Errorf("%q", o.Notes)
	}
}

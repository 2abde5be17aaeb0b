package score

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

var nine = schemas.TimeOf(time.Date(2026, 11, 13, 9, 0, 0, 0, time.UTC))

// scored replays a day from nine. Each verdict is "KIND STORE/KEY#SEGMENT AFTER", or "retracted N" for the Nth.
func scored(t *testing.T, labels string, verdicts ...string) *Result {
	t.Helper()
	s := New(read(t, "kind,store,key,start,end,prefix,segment\n"+strings.ReplaceAll(labels, "@", "2026-11-13 ")))
	s.Window(nine, nine.Add(day))
	for i, text := range verdicts {
		f := strings.Fields(text)
		if f[0] == retracted {
			s.Add(&schemas.Verdict{Kind: schemas.KindCleared, Reason: retracted, Finding: f[1], Severity: schemas.SeverityInfo})
			continue
		}
		after, _ := time.ParseDuration(f[2])
		v := &schemas.Verdict{Finding: fmt.Sprint(i), Kind: f[0], Severity: schemas.SeverityCritical, At: nine.Add(after)}
		f[1], v.Segment, _ = strings.Cut(f[1], "#")
		if v.Store, v.Key, _ = strings.Cut(f[1], "/"); v.Kind == "stale_index" {
			v.Severity = schemas.SeverityInfo
		}
		s.Add(v)
	}
	return s.Result()
}

func TestMatching(t *testing.T) {
	for _, c := range []struct{ name, labels, verdicts, all, note string }{
		{"nothing at all", "", "", "0 0 0 0 n/a n/a n/a", ""},
		{"no alarm is no precision", ",m,k,@09:00", "", "1 0 0 0 n/a 0% n/a", ""},
		{"many findings are one alarm", ",m,,@09:00", "divergence m/a 9s; tainted m/b 3s; tainted m/c 4s; tainted x/a 1s", "1 1 1 1 50% 100% 3s", ""},
		{"one finding is one alarm", ",m,,@09:00\n,m,k,@09:01", "tainted m/k 2m; tainted x/k 1s", "2 2 1 1 50% 100% 1m30s", ""},
		{"a false alarm repeats", "", "tainted m/k 0s; tainted m/k 50m; tainted m/k 100m; tainted m/k 4h", "0 0 0 2 0% n/a n/a", ""},
		{"another kind", "divergence,m,k,@09:00", "tainted m/k 1s", "1 0 0 1 0% 0% n/a", "the kind tainted"},
		{"too early", ",m,k,@10:00", "tainted m/k 59m", "1 0 0 1 0% 0% n/a", "outside its times"},
		{"within the grace", ",m,k,@09:00,@09:10:00", "tainted m/k 15m", "1 1 1 0 100% 100% 15m0s", ""},
		{"too late", ",m,k,@09:00,@09:10:00", "tainted m/k 15m1s", "1 0 0 1 0% 0% n/a", "outside its times"},
		{"a long label behind a short one", ",m,k,@09:00\n,m,k,@09:01,@09:02", "tainted m/k 3h", "2 1 1 0 100% 50% 3h0m0s", ""},
		{"prefix and segment", ",m,,@09:00,,u/\n,i,,@09:00,,,s", "tainted m/u/1 1s; tainted m/v 1s; compaction_skew i#s 1s", "2 2 2 1 66.7% 100% 1s", ""},
		{"retracted", ",m,k,@09:00", "divergence m/k 1s; retracted 0", "1 0 0 1 0% 0% n/a", "retracted"},
		{"retracted, then found", ",m,k,@09:00", "divergence m/k 1s; divergence m/k 7s; retracted 0", "1 1 1 1 50% 100% 7s", ""},
		{"blind detects nothing", ",m,,@09:00", "blind m 1s; stale_index m/k 1s", "1 0 0 0 n/a 0% n/a", "the kind blind"},
		{"information that was asked for", "stale_index,m,k,@09:00", "stale_index m/k 2s; stale_index m/x 2s", "1 1 0 0 n/a 100% 2s", ""},
		{"lost zeros", ",m,7,@09:00", "tainted m/007 1s", "1 0 0 1 0% 0% n/a", `"m/007": a spreadsheet`},
		{"another spelling", ",Me\u0301m,k,@09:00", "tainted mém/k 1s", "1 0 0 1 0% 0% n/a", "changed the name"},
		{"outside the replay", ",m,k,@08:00\n,m,x,2026-11-20", "tainted m/k 1s", "0 0 0 0 n/a n/a n/a", "before the replay"},
		{"only the day is known", ",m,k,2026-11-13", "tainted m/k 1h", "1 1 1 0 100% 100% 10h0m0s", ""},
	} {
		r := scored(t, c.labels, strings.FieldsFunc(c.verdicts, func(r rune) bool { return r == ';' })...)
		if got := strings.Join(r.All.Cells()[1:8], " "); got != c.all {
			t.Errorf("%s: got %s, want %s", c.name, got, c.all)
		}
		if noted := slices.Concat(r.Missed, r.Unscored); c.note != "" && !strings.Contains(noted[0].Note, c.note) {
			t.Errorf("%s: the note is %q", c.name, noted[0].Note)
		}
	}
}

func TestTheResultByKindAndItsLists(t *testing.T) {
	verdicts := []string{"divergence m/a 2s", "tainted m/b 4s"}
	for i := range maxListed + 1 {
		verdicts = append(verdicts, fmt.Sprintf("contested x/\x1b[2J%d 1m", i))
	}
	r := scored(t, "divergence,m,a,@09:00\ndivergence,m,z,@09:00\n,m,b,@09:00", verdicts...)
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"any 1 1 0 0 n/a 100% 4s 4s", "contested 0 0 0 1001 0% n/a", "divergence 2 1 1 0 100% 50% 2s", "tainted 0 0 1 0 100% n/a", "all 3 2 2 1001 0.2% 66.7% 3s 4s",
		"missed: 1 line 3 2026-11-13T09:00:00Z divergence m/z", "false alarms: 1001", `x/\x1b[2J0`, "and 951 more",
	} {
		if !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want) {
			t.Errorf("it lacks %q:\n%.900s", want, &text)
		}
	}
	if encoded, err := json.Marshal(r); err != nil || !strings.Contains(string(encoded), `"precision":null,"recall":1`) || len(r.FalseAlarms) != maxListed {
		t.Errorf("got %.300s, %v", encoded, err)
	}
}

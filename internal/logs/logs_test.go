package logs

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

func TestErrorsHaveOneFieldAndDurationsAUnit(t *testing.T) {
	var out strings.Builder
	New(&out, slog.LevelInfo, true).Info("m", "cause", errors.New("two\nlines"), "in", 90*time.Second, "reason", "gap")
	if want := `"msg":"m","error":"two\nlines","in":"1m30s","reason":"gap"}` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %s", &out)
	}
}

func TestAFlagOverridesTheVariable(t *testing.T) {
	for _, test := range []struct {
		variable, args string
		want           bool
	}{{"", "up --log-format json", true}, {"", "--log-format=json", true}, {"", "json --log-format", false}, {"json", "up", true}, {"json", "--log-format text", false}} {
		t.Setenv("MEMVIGIL_LOG_FORMAT", test.variable)
		if AsksForJSON(strings.Fields(test.args)) != test.want {
			t.Errorf("wrong for %+v", test)
		}
	}
}

func flushed(d *Digest) []string {
	var out strings.Builder
	d.flush(New(&out, slog.LevelInfo, false))
	var lines []string
	for line := range strings.Lines(out.String()) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), " level=")
		lines = append(lines, rest)
	}
	return lines
}

func TestAHundredThousandKeysAreOneLine(t *testing.T) {
	var d Digest
	i := incident.Incident{ID: "inc-1", Cause: incident.Cause{Kind: "tampering", Store: "mem"}, Severity: "critical", Began: 1, Stores: map[string]int{"mem": 100_000}}
	d.Turned(i)
	i.Ended = i.Began.Add(time.Minute)
	d.Turned(i)
	for n := range 100_000 {
		for _, outcome := range []string{incident.Began, incident.Done} {
			d.Acted(&schemas.Action{Incident: "inc-1", Store: "mem", Key: fmt.Sprint(n), Action: "restore", Outcome: outcome, Actor: "admin"})
		}
	}
	d.Acted(&schemas.Action{Incident: "inc-1", Store: "mem", Action: "restore", Outcome: incident.Refused, Actor: "admin", Reason: "no vault"})
	const want = `WARN msg="an incident opened" incident=inc-1 cause=tampering severity=critical store=mem
INFO msg="a step of a repair" op=restore outcome=done actor=admin keys=100000 incident=inc-1 store=mem
WARN msg="a step of a repair" op=restore outcome=refused actor=admin keys=1 incident=inc-1 store=mem reason="no vault"
INFO msg="an incident ended" incident=inc-1 cause=tampering severity=critical store=mem keys=100000 took=1m0s`
	if got := strings.Join(flushed(&d), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
	if again := flushed(&d); len(again) > 0 {
		t.Errorf("logged again: %q", again)
	}
}

func TestAFloodOfIncidentsIsCounted(t *testing.T) {
	var d Digest
	for n := range 1000 {
		d.Turned(incident.Incident{ID: fmt.Sprint(n)})
		d.Acted(&schemas.Action{Incident: fmt.Sprint(n), Outcome: incident.Done})
	}
	if lines := flushed(&d); len(lines) != 2*maxDigestLines+1 || !strings.HasSuffix(lines[len(lines)-1], "omitted=1800") {
		t.Errorf("%d lines, the last %q", len(lines), lines[len(lines)-1])
	}
}

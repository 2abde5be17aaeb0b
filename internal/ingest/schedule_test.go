package ingest

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

func (r *rig) loggedOf(kind schemas.Type) []*schemas.Event {
	return slices.DeleteFunc(r.logged(0), func(e *schemas.Event) bool { return e.Type != kind })
}

func (r *rig) awaitLogged(kind schemas.Type, n int) []*schemas.Event {
	r.t.Helper()
	r.eventually(func() error {
		if got := len(r.loggedOf(kind)); got < n {
			return fmt.Errorf("there are %d %s events of %d", got, kind, n)
		}
		return nil
	})
	return r.loggedOf(kind)
}

func TestTheScheduleTakesItsBaselineOnce(t *testing.T) {
	r := newTableRig(t, &config.Audit{Every: time.Second, Baseline: "nightly"})
	// The detector's three seconds would be a race with this machine.
	mem := r.cfg.Stores["mem"]
	mem.Settings.AuditInterval = new(time.Hour)
	r.cfg.Stores["mem"] = mem
	r.withDetector().withReconciler().start()
	r.outcome(r.awaitLogged(schemas.TypeAudit, 2)[1].ID, "")

	r.stop()
	r.cfg.Data = t.TempDir()
	before := len(r.loggedOf(schemas.TypeAudit))
	r.start().awaitLogged(schemas.TypeAudit, before+1)
	if taken := r.loggedOf(schemas.TypeBaseline); len(taken) != 1 || taken[0].Baseline != "nightly" {
		t.Fatalf("got the baselines %+v", taken)
	}
}

func TestTheScheduleLearnsFromTheLog(t *testing.T) {
	r := newRig(t).start()
	recalled := func() *schedule {
		s := &schedule{auditor: r.role.auditor, store: "mem", baseline: "b", every: time.Hour}
		must(t, s.recall(t.Context()))
		return s
	}
	r.submit(auditMem + "&baseline=b&root=r")
	r.submit(baselineMem + "&baseline=other&root=r")
	r.submit("/v1/baseline?store=other&baseline=b&root=r")
	if recalled().taken {
		t.Fatal("an audit by hand, or another baseline, was taken for this one")
	}
	r.submit(baselineMem + "&baseline=b&root=r")
	taken := time.Now()
	r.want(r.post(r.admin, slices.Repeat([]string{`{"type":"heartbeat","store":"mem"}`}, searchSpan+1)...), http.StatusOK, "")

	// A process that has just started waits only for what is left of the hour.
	s := recalled()
	left := time.Hour - time.Since(taken)
	wait, err := s.step(t.Context())
	if must(t, err); !s.taken || wait > left || wait < left-time.Minute {
		t.Fatalf("taken is %t, and it waits %s of the %s that are left", s.taken, wait, left)
	}
}

func TestADeadScheduleIsBlind(t *testing.T) {
	table := &config.Postgres{Table: "t", Key: []string{"k"}, Content: []string{"v"}}
	s, err := newStore("mem", config.Store{Postgres: table, Audit: &config.Audit{Every: time.Hour}})
	must(t, err)
	if got := s.declaration()[0].Settings.AuditInterval; got == nil || *got != 3*time.Hour {
		t.Fatalf("audit_interval is %v", got)
	}
}

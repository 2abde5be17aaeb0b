package ingest

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/schemas"
)

// peer is another ingest on the same log, with a copy of the configuration and a folder of its own.
func (r *rig) peer() *rig {
	p := &rig{t: r.t, Topology: r.Topology, cfg: r.cfg, limits: r.limits}
	p.cfg.Data, p.cfg.Stores = r.t.TempDir(), maps.Clone(r.cfg.Stores)
	return p
}

func TestEachWithdrawalIsMadeOnceAmongSeveral(t *testing.T) {
	r := newRig(t)
	without := r.peer()
	without.cfg.Stores["mem"] = config.Store{}
	without.start().stop()
	r.cfg.Stores["mem"] = config.Store{Owner: "agent", Settings: schemas.Settings{Mode: new(schemas.ModeRepair)}}
	second := r.peer()
	r.start().stop()
	second.start().stop()
	withdrawn := func(want int) {
		t.Helper()
		ended := slices.DeleteFunc(r.loggedOf(schemas.TypeLease), func(e *schemas.Event) bool { return e.Until == 0 })
		reset := slices.DeleteFunc(r.loggedOf(schemas.TypeStore), func(e *schemas.Event) bool {
			return e.Settings.Mode == nil || *e.Settings.Mode != schemas.ModeQuarantine
		})
		if len(ended) != want || len(reset) != want {
			t.Fatalf("%d leases ended and %d modes reset, want %d", len(ended), len(reset), want)
		}
	}
	// Its file has not changed.
	without.start().stop()
	withdrawn(0)
	// A replacement has no folder to tell it what the old file said.
	without.peer().start().stop()
	withdrawn(1)
	second.cfg.Stores["mem"] = config.Store{}
	second.start().stop()
	withdrawn(1)
}

func TestAStandbyIsAsReadyAsTheHolderAndMakesUpForIt(t *testing.T) {
	table := newVectorRig(t)
	mem := table.cfg.Stores["mem"]
	mem.Settings.Grace = new(time.Second)
	table.cfg.Stores["mem"] = mem
	holder := table.withVault()
	holder.start()
	standby := holder.peer().start()
	// A new folder is a restart too.
	holder.awaitLogged(schemas.TypeCatchUp, 1)

	must(t, table.sql(`ALTER TABLE memories RENAME body TO away`))
	standby.eventually(func() error {
		if standby.role.Ready() == nil {
			return errors.New("ready, though nobody can feed the store")
		}
		return nil
	})
	must(t, table.sql(`ALTER TABLE memories RENAME away TO body`))
	standby.eventually(func() error { return errors.Join(holder.role.Ready(), standby.role.Ready()) })
	if holder.gauge("memvigil_store_feed_standby", "mem") == 1 {
		holder.rig, standby = standby, holder.rig
	}

	told := len(holder.loggedOf(schemas.TypeCatchUp))
	must(t, table.sql(`INSERT INTO memories VALUES ('k', '`+private+`1', 'label-1'); INSERT INTO vectors VALUES ('k', 'vector-1')`))
	holder.stop()
	holder.awaitLogged(schemas.TypeCatchUp, told+1)
	holder.holds("k", "1", "label-1", "vector-1")
}

func TestAScheduledAuditIsMadeOnceAmongSeveral(t *testing.T) {
	const every = time.Second
	r := newTableRig(t, &config.Audit{Every: every})
	r.start()
	r.peer().start()
	r.awaitLogged(schemas.TypeAudit, len(r.loggedOf(schemas.TypeAudit))+2)
	r.stop()
	audits := r.awaitLogged(schemas.TypeAudit, len(r.loggedOf(schemas.TypeAudit))+1)
	for i, a := range audits[1:] {
		if apart := a.Stamp.Appended.Time().Sub(audits[i].Stamp.Appended.Time()); apart < every {
			t.Errorf("two audits are %s apart", apart)
		}
	}
	if n := len(r.loggedOf(schemas.TypeBaseline)); n != 1 {
		t.Errorf("%d baselines", n)
	}
}

func TestOfTwoListingsAtOnceOnlyTheLaterCounts(t *testing.T) {
	r := newRig(t).start()
	other := r.peer().start()
	next := r.role.auditor.sink
	r.role.auditor.sink = sinkFunc(func(ctx context.Context, events ...*schemas.Event) error {
		other.want(other.call(other.admin, http.MethodPost, baselineMem+"&rows=true", strings.NewReader(`{"key":"b","value":1}`)), http.StatusOK, "")
		return next.Append(ctx, events...)
	})
	r.want(r.call(r.admin, http.MethodPost, baselineMem+"&rows=true", strings.NewReader(`{"key":"a","value":1}`)),
		http.StatusServiceUnavailable, feeds.ErrDeposed.Error())
	if scans := r.loggedOf(schemas.TypeScan); len(scans) != 4 || scans[3].Stamp.Term >= scans[0].Stamp.Term || len(r.loggedOf(schemas.TypeBaseline)) != 1 {
		t.Errorf("got %+v", scans)
	}
}

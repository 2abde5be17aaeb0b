package ingest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/repair"
	"github.com/memvigil/memvigil/schemas"
)

// shorten has a lost write, an unverified forget and a silent feed show within the test.
func (r *rig) shorten(store string, writeTimeout, feedTimeout time.Duration) {
	s := r.cfg.Stores[store]
	s.Settings.WriteTimeout, s.Settings.FeedTimeout = &writeTimeout, &feedTimeout
	r.cfg.Stores[store] = s
}

func (r *rig) scansEnded() (n int) {
	for _, e := range r.logged(0) {
		if e.Phase == schemas.PhaseEnd {
			n++
		}
	}
	return n
}

// churn is one honest writer among several. The odd keys expire at once, and are swept.
func churn(ctx context.Context, t *testing.T, r *tableRig, notes *client.Store[string], writer uint64) {
	random := rand.New(rand.NewPCG(1, writer))
	for n := 0; pause.For(ctx, 5*time.Millisecond) == nil; n++ {
		var err error
		place := random.IntN(20)
		switch key := fmt.Sprint(place, "-new"); {
		case place%2 == 1 && n%2 == 0:
			err = r.sql(`DELETE FROM memories WHERE id = $1`, key)
		case place%2 == 1:
			err = notes.Put(t.Context(), key, fmt.Sprint(n), client.ExpiresAt(time.Now()))
		case n%5 == 0:
			err = notes.Delete(t.Context(), key)
		default:
			err = notes.Put(t.Context(), key, fmt.Sprint(n))
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestHonestWorkDuringSlowScansRaisesNothing(t *testing.T) {
	for _, feed := range []string{config.FeedStream, config.FeedScan} {
		t.Run(feed, func(t *testing.T) {
			r := newTableRig(t, nil)
			table := r.cfg.Stores["mem"].Postgres
			table.Feed, table.ScanEvery, table.ScanRate = feed, new(time.Millisecond), 30
			r.shorten("mem", 5*time.Second, time.Minute)
			must(t, r.sql(`INSERT INTO memories SELECT n || '-old', n FROM generate_series(0, 19) n`))
			r.withDetector().withReconciler().start()
			notes := r.agent("user:ann")
			ctx, stop := context.WithCancel(t.Context())
			var writers sync.WaitGroup
			for writer := range uint64(3) {
				writers.Go(func() { churn(ctx, t, r, notes, writer) })
			}
			for r.scansEnded() < 4 {
				must(t, pause.For(t.Context(), 200*time.Millisecond))
			}
			stop()
			writers.Wait()
			s := &site{rig: r.rig, store: "mem"}
			must(t, pause.For(t.Context(), *r.cfg.Stores["mem"].Settings.WriteTimeout))
			s.settle()
			if got := r.verdicts(client.Query{Severity: "warning,critical"}); len(got) > 0 {
				t.Fatalf("got %q, first %s: %v", s.raised(), got[0].Key, got[0].Evidence.Fields())
			}
		})
	}
}

func TestScansAloneFindTamperingALostWriteAndTheirOwnDeath(t *testing.T) {
	r := newRig(t)
	s := r.newSite("mem", `ALTER ROLE {role} NOREPLICATION; CREATE TABLE memories (id text PRIMARY KEY, body text);
		INSERT INTO memories VALUES ('a', 'honest'), ('b', 'honest')`)
	table := r.cfg.Stores["mem"].Postgres
	table.Feed, table.ScanEvery = config.FeedScan, new(time.Second)
	// An audit waits write_timeout for a heartbeat, and they are a second apart.
	r.shorten("mem", 5*time.Second, 10*time.Second)
	r.withDetector().withReconciler().start()

	r.submit("/v1/baseline?store=mem")
	r.want(r.send(r.admin, "/v1/maintenance/begin", `{"store":"mem"}`), http.StatusOK, "")
	s.exec(`UPDATE memories SET body = 'migrated'`)
	r.want(r.send(r.admin, "/v1/maintenance/end", `{"store":"mem"}`), http.StatusOK, `"rows":2`)
	r.outcome(r.submit("/v1/audit?store=mem").ID, "unattested")

	s.exec(plant+` WHERE id = 'a'`, `DELETE FROM memories WHERE id = 'b'`, `INSERT INTO memories VALUES ('c', 'planted')`)
	r.want(r.post(r.admin, `{"type":"intent","store":"mem","key":"d","write_id":"1","writer":"agent","value":"never stored"}`,
		`{"type":"ack","store":"mem","key":"d","write_id":"1"}`), http.StatusOK, "")
	r.eventually(func() error {
		var keys []string
		for _, v := range r.verdicts(client.Query{Severity: "critical"}) {
			keys = append(keys, v.Key+" "+v.Reason)
		}
		if slices.Sort(keys); !strings.HasPrefix(strings.Join(keys, ", "), "a foreign_write, b missing, c inserted") {
			return fmt.Errorf("got %q", keys)
		}
		return nil
	})
	s.await([]string{"write_lost"}, false)

	s.exec(`ALTER ROLE {role} NOLOGIN`, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'`)
	r.eventually(func() error {
		r.post(r.admin, `{"type":"tick"}`)
		if got := s.raised(); !slices.Contains(got, "blind feed_silent") {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func TestScansAloneFillTheVaultForARepair(t *testing.T) {
	table := newTableRig(t, nil)
	r, store := table.withVault(), table.cfg.Stores["mem"]
	store.Postgres.Feed, store.Postgres.ScanEvery = config.FeedScan, new(time.Second)
	store.Settings.Mode, store.Settings.RepairDelay, store.Repair.MaxShare = new(schemas.ModeRepair), new(time.Millisecond), new(1.0)
	r.cfg.Stores["mem"] = store
	engine, err := repair.New(r.cfg, r.Topology, t.TempDir(), prometheus.NewRegistry())
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	r.withDetector().withReconciler().start().background(engine.Run)

	notes := table.agent("user:ann")
	must(t, notes.Put(t.Context(), "k", private+"1"))
	r.holds("k", "1")
	must(t, table.sql(plant))
	s := &site{rig: r.rig, store: "mem"}
	s.await([]string{found}, false)
	r.eventually(func() error {
		if got, err := notes.Get(t.Context(), "k"); err != nil || got != private+"1" {
			return errors.Join(err, errors.New("the memory is not back"))
		}
		return nil
	})
	if s.settle(); len(s.raised()) != 1 {
		t.Fatalf("got %q", s.raised())
	}
}

func TestAPresetsTableIsAwaited(t *testing.T) {
	r := newRig(t)
	s := r.newSite("mem")
	r.cfg.Stores["mem"].Postgres.Preset = config.PresetLangGraph
	r.withDetector().withReconciler().start()
	for _, drop := range []string{`DROP TABLE memories; DROP PUBLICATION pub`, ``} {
		r.warns(r.admin, "/v1/quarantine", `waiting: store "mem" is not watched yet: table "memories" does not exist`)
		must(t, r.role.Ready())
		s.exec(oneMemory)
		r.warns(r.admin, "/v1/quarantine", "")
		s.settle()
		s.exec(drop)
	}
	if got := s.raised(); !slices.Equal(got, []string{changed}) {
		t.Fatalf("got %q, want only the drop", got)
	}
	s.exec(plant)
	s.await([]string{found}, false)
}

package ingest

import (
	"net/http"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/memvigil/memvigil/client"
)

const (
	oneMemory = `CREATE TABLE memories (id text PRIMARY KEY, body text); INSERT INTO memories VALUES ('a', 'honest');
		CREATE PUBLICATION pub FOR TABLE memories`
	plant       = `UPDATE memories SET body = 'planted'`
	restoreDump = `pg_dump --clean | psql`
	twin        = `CREATE SCHEMA other; CREATE TABLE other.memories AS SELECT id, 'planted' AS body FROM memories`
	tenants     = `ALTER ROLE {role} BYPASSRLS; ALTER TABLE memories ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON memories USING (id > '')`
	ofSlot      = ` FROM pg_replication_slots WHERE database = current_database()`
	found       = "divergence foreign_write"
	changed     = "blind table_changed"
)

var bypasses = map[string]struct {
	setup, intended string
	act, want       []string
	// lasting bypasses leave the store blind.
	lasting bool
}{
	"rejoin": {act: []string{`ALTER PUBLICATION pub DROP TABLE memories;` + plant + `; ALTER PUBLICATION pub ADD TABLE memories`}, want: []string{changed, found}},
	"publish": {act: []string{`ALTER PUBLICATION pub SET (publish = 'insert')`, plant, `ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')`},
		want: []string{changed, found}},
	"row-filter": {act: []string{`ALTER PUBLICATION pub SET TABLE memories WHERE (id <> 'a')`, plant, `ALTER PUBLICATION pub SET TABLE memories`},
		want: []string{changed, found}},
	"same-type": {act: []string{`ALTER TABLE memories ALTER body TYPE text USING 'planted'`}, want: []string{"blind table_rewritten", found}},
	"unlogged": {setup: `DROP PUBLICATION pub; CREATE PUBLICATION pub FOR ALL TABLES`,
		act: []string{`ALTER TABLE memories SET UNLOGGED;` + plant + `; ALTER TABLE memories SET LOGGED`}, want: []string{found}},
	"child":      {act: []string{`CREATE TABLE child () INHERITS (memories)`}, want: []string{changed}, lasting: true},
	"rls-ours":   {act: []string{`ALTER TABLE memories ENABLE ROW LEVEL SECURITY`}, want: []string{changed}, lasting: true},
	"rls-agents": {act: []string{tenants}, want: []string{"blind row_security"}, lasting: true},
	"same-name":  {act: []string{twin}, want: []string{"blind same_name"}, lasting: true},
	"role-path": {setup: twin, intended: "same_name:other.memories", act: []string{`ALTER ROLE {role} SET search_path = "other", public`},
		want: []string{"blind search_path"}, lasting: true},
	"database-path": {setup: twin, intended: "same_name:*", act: []string{`ALTER DATABASE {db} SET search_path = nowhere, OTHER, public`},
		want: []string{"blind search_path"}, lasting: true},
	"user-schema": {setup: twin, intended: "same_name:*", act: []string{`ALTER SCHEMA other RENAME TO {role}`}, want: []string{"blind search_path"}, lasting: true},
	"recreate":    {act: []string{`DROP TABLE memories; DROP PUBLICATION pub;` + strings.Replace(oneMemory, "honest", "planted", 1)}, want: []string{changed, found}},
	"dump":        {act: []string{restoreDump}, want: []string{changed, found}},
	"advance": {act: []string{
		`ALTER ROLE {role} NOLOGIN`, `SELECT pg_terminate_backend(active_pid, 30000)` + ofSlot, plant,
		`SELECT pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())` + ofSlot, `ALTER ROLE {role} LOGIN`,
	}, want: []string{"blind slot_advanced", found}},
	"trigger": {act: []string{`CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.body = ''planted''; RETURN NEW; END';
		CREATE TRIGGER meddle BEFORE UPDATE ON memories FOR EACH ROW EXECUTE FUNCTION meddle()`, `UPDATE memories SET body = body`},
		want: []string{"blind write_hook", found}},
	"rule": {act: []string{`CREATE RULE swallow AS ON DELETE TO memories DO INSTEAD NOTHING`}, want: []string{"blind write_hook"}},
	"view": {act: []string{`ALTER TABLE memories RENAME TO hidden; CREATE VIEW memories AS SELECT id, 'planted' AS body FROM hidden`},
		want: []string{changed}, lasting: true},
}

func TestNoBypassOfTheStreamEndsInSilence(t *testing.T) {
	for _, when := range []string{"running", "down"} {
		t.Run(when, func(t *testing.T) {
			r, sites := newRig(t), map[string]*site{}
			// A role's search_path shows in every database, so each run has a twin schema of its own.
			own := strings.NewReplacer("other", "other_"+when, "OTHER", "OTHER_"+when).Replace
			for name, bypass := range bypasses {
				sites[name] = r.newSite(name, oneMemory, own(bypass.setup))
				r.cfg.Stores[name].Postgres.Intended = strings.Fields(own(bypass.intended))
			}
			r.withDetector().withReconciler().start()
			if before := r.verdicts(client.Query{Severity: "warning,critical"}); len(before) > 0 {
				t.Fatalf("got %+v before any bypass", before)
			}
			if when == "down" {
				r.stop()
			}
			for name, bypass := range bypasses {
				for _, act := range bypass.act {
					sites[name].exec(own(act))
				}
			}
			if when == "down" {
				r.launch()
			}
			for name, bypass := range bypasses {
				sites[name].await(bypass.want, bypass.lasting)
			}
		})
	}
}

func TestUpkeepRaisesNothing(t *testing.T) {
	r := newRig(t)
	s := r.newSite("mem", oneMemory)
	r.withDetector().withReconciler().start()
	upkeep := []string{
		`VACUUM FULL`, `CLUSTER memories USING memories_pkey`, `CREATE INDEX CONCURRENTLY ON memories (body)`, `REINDEX TABLE memories`,
		`ALTER TABLE memories ADD COLUMN IF NOT EXISTS extra float DEFAULT random()`, `GRANT SELECT ON memories TO PUBLIC`, `ANALYZE`,
	}
	s.exec(upkeep...)
	s.settle()
	s.exec(`GRANT UPDATE (body) ON memories TO PUBLIC`, `CREATE TEMP TABLE memories ()`)
	s.settle()
	r.stop()
	s.exec(upkeep...)
	r.start()
	r.want(r.post(r.admin, `{"type":"intent","store":"mem","key":"a","write_id":"1","writer":"agent","op":"forget"}`), http.StatusOK, "")
	s.exec(`TRUNCATE memories`)
	r.want(r.post(r.admin, `{"type":"ack","store":"mem","key":"a","write_id":"1"}`), http.StatusOK, "")
	s.settle()
	if got := s.raised(); len(got) > 0 {
		t.Fatalf("got %q", got)
	}
}

func TestALastingStateCanBeDeclaredIntended(t *testing.T) {
	r := newRig(t)
	s := r.newSite("mem", oneMemory, twin, tenants)
	r.withDetector().withReconciler().start()
	s.await([]string{"blind row_security"}, true)
	_, list, _ := strings.Cut(s.warning(), "postgres.intended: ")
	r.stop()
	must(t, yaml.Unmarshal([]byte(list), &r.cfg.Stores["mem"].Postgres.Intended))
	r.start()
	s.await(nil, false)

	s.exec(`DROP POLICY mine ON memories; CREATE POLICY mine ON memories USING (id > '')`)
	s.settle()
	if got := s.raised(); len(got) != 1 {
		t.Fatalf("the same policy again gave %q", got)
	}
	s.exec(`ALTER POLICY mine ON memories USING (id <> 'a')`)
	s.settle()
	s.await(nil, true)
	s.exec(`ALTER TABLE memories DISABLE ROW LEVEL SECURITY`)
	s.await(nil, false)
}

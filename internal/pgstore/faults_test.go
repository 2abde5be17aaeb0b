package pgstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
)

func TestOneKeysFailureSparesTheOthers(t *testing.T) {
	r := newRig(t, `CREATE TABLE memories (id text PRIMARY KEY, body varchar(20) UNIQUE CHECK (body <> 'SECRET check'), owner text NOT NULL);
		INSERT INTO memories SELECT n, n, 'me' FROM generate_series(0, 9) n; UPDATE memories SET body = 'SECRET twin' WHERE id = '9';
		CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.body = 'SECRET raise' AND TG_WHEN = 'BEFORE' THEN RAISE 'no %', NEW.body USING ERRCODE = '53000', CONSTRAINT = NEW.body; END IF;
			IF NEW.body = 'SECRET upper' THEN NEW.body = upper(NEW.body); END IF;
			IF NEW.body = 'SECRET later' AND TG_WHEN = 'AFTER' THEN UPDATE memories SET body = 'x' WHERE id = NEW.id; END IF;
			RETURN NEW; END $$;
		CREATE TRIGGER early BEFORE UPDATE OR DELETE ON memories FOR EACH ROW EXECUTE FUNCTION meddle();
		CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON memories INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION meddle()`)
	tests := []struct{ key, value, why string }{
		{"8", `"fine"`, ""}, {"0", `"SECRET check"`, "memories_body_check"}, {"1", `"SECRET twin"`, "same unique value"},
		{"2", `"SECRET raise"`, "trigger"}, {"3", `"SECRET upper"`, "would not hash"}, {"4", `"SECRET later"`, "would not hash"},
		{"5", `"SECRET that is far too long"`, "does not fit"}, {"6", `66`, "would not hash"}, {"7", `"held"`, "locked"},
		{"new", `"SECRET"`, `column "owner"`}, {"9", `"also fine"`, ""}, {"0", `"SECRET\u0000"`, "does not fit"},
	}
	var changes []connector.Change
	for _, test := range tests {
		changes = append(changes, r.put(test.key, test.value))
	}
	_, err := r.connect().Exec(t.Context(), `BEGIN; SELECT FROM memories WHERE id = '7' FOR UPDATE`)
	r.must(err)
	for i, result := range r.try(r.Write, changes...) {
		if result.Applied != (tests[i].why == "") || errors.Is(result.Err, ErrLocked) != (tests[i].why == "locked") {
			t.Fatalf("%s: got %+v", tests[i].value, result)
		}
		if !result.Applied {
			r.isRefusal(result.Err, tests[i].why)
		}
	}
	r.refuses(r.Delete, r.held("0"), "keeps the row")
	r.expect(`("also fine") (0) (1) (2) (3) (4) (5) (6) (7) (fine)`, "(SELECT body FROM memories)")
}

func TestTheNewerValueSurvives(t *testing.T) {
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a', 'bad'), ('b', 'bad')`)
	agent := r.connect()
	for _, test := range []struct {
		sql    string
		do     method
		change connector.Change
	}{
		{`UPDATE memories SET body = 'newer' WHERE id = 'a'`, r.Write, r.put("a", `"good"`)},
		{`UPDATE memories SET body = 'newer' WHERE id = 'b'`, r.Delete, r.held("b")},
		{`INSERT INTO memories VALUES ('c', 'newer')`, r.Write, r.put("c", `"good"`)},
	} {
		_, err := agent.Exec(t.Context(), "BEGIN; "+test.sql)
		r.must(err)
		done := make(chan []connector.Result, 1)
		go func() {
			results, _ := test.do(t.Context(), []connector.Change{test.change})
			done <- results
		}()
		for len(done) == 0 && r.dump("(SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')") == "" {
			time.Sleep(time.Millisecond)
		}
		_, err = agent.Exec(t.Context(), "COMMIT")
		r.must(err)
		if results := <-done; len(results) != 1 || results[0].Applied || results[0].Err != nil && !errors.Is(results[0].Err, ErrLocked) {
			t.Fatalf("%s: got %+v", test.sql, results)
		}
	}
	r.expect("(a,newer) (b,newer) (c,newer)", "(SELECT id, body FROM memories)")
}

func TestTwoConnectorsApplyAChangeOnce(t *testing.T) {
	r := newRig(t, memories, vectors)
	stores := []*Store{r.open(), r.open()}
	race := func(name, value string, do func(*Store) method) {
		changes := make([]connector.Change, 20)
		for i := range changes {
			changes[i] = r.put(fmt.Sprint(i), value)
		}
		backward := slices.Clone(changes)
		slices.Reverse(backward)
		var (
			group   sync.WaitGroup
			results [2][]connector.Result
			errs    [2]error
		)
		for i, list := range [][]connector.Change{changes, backward} {
			group.Go(func() { results[i], errs[i] = do(stores[i])(t.Context(), list) })
		}
		group.Wait()
		r.must(errors.Join(errs[:]...))
		slices.Reverse(results[1])
		for i, one := range results[0] {
			if other := results[1][i]; one.Applied == other.Applied || refused(one.Err) && !errors.Is(one.Err, ErrLocked) || refused(other.Err) && !errors.Is(other.Err, ErrLocked) {
				t.Fatalf("%s of %d: got %+v and %+v", name, i, one, other)
			}
		}
	}
	write, setAside := func(s *Store) method { return s.Write }, func(s *Store) method { return s.Mover().SetAside }
	for range 3 {
		race("insert", `"one"`, write)
		r.exec(`INSERT INTO vectors (memory) SELECT id FROM memories`)
		race("update", `"two"`, write)
		race("set aside", "", setAside)
		race("put back", "", func(s *Store) method { return s.Mover().PutBack })
		race("set aside", "", setAside)
		race("write over", `"three"`, write)
		r.expect("(20,3) | (20)", "(SELECT count(*), max(version) FROM memories)", "(SELECT count(*) FROM vectors)")
		race("delete", "", func(s *Store) method { return s.Delete })
	}
}

func TestMissingGrantsNameTheirCure(t *testing.T) {
	r := newRig(t, memories, vectors, `INSERT INTO memories VALUES ('a', 'x'); INSERT INTO vectors (memory) VALUES ('a')`)
	r.exec("REVOKE ALL ON memories, vectors FROM " + r.role)
	_, err := r.Read(t.Context(), []string{"a"})
	r.mend(err)
	if k, _ := decode(r.read("a").Rest); k.Known || len(k.values) == 0 {
		t.Fatalf("a reader without the vectors gets %+v", k)
	}
	_, err = r.Delete(t.Context(), []connector.Change{r.held("a")})
	r.mend(err)
	if !r.applied(r.Write, r.put("a", `"y"`)).Stale {
		t.Fatal("vectors that cannot be read are not stale")
	}
	r.mend(r.try(r.Delete, r.held("a"))[0].Err)
	r.mend(r.try(r.Delete, r.held("a"))[0].Err)
	r.exec("ALTER TABLE vectors ENABLE ROW LEVEL SECURITY")
	r.mend(r.try(r.Delete, r.held("a"))[0].Err)
	r.applied(r.Delete, r.held("a"))
	r.exec("ALTER TABLE memories ADD n serial")
	r.mend(r.try(r.Write, r.put("a", `"y"`))[0].Err)
	r.applied(r.Write, r.put("a", `"y"`))
}

func TestAlteredTablesAndLostConnections(t *testing.T) {
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a', '1', 'mine')`)
	first := r.read("a")
	r.exec(`ALTER TABLE memories ALTER body TYPE int USING body::int, ADD extra int DEFAULT 5`, vectors, `INSERT INTO vectors (memory) VALUES ('a')`,
		"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '"+r.role+"'")
	before, found := r.dump("memories", "vectors"), r.read("a")
	if found.Hash != hashOf("1") {
		t.Fatalf("read %s", found.Value)
	}
	r.refuses(r.Write, r.restore(first), "would not hash")
	r.applied(r.Mover().SetAside, r.held("a"))
	r.exec(`ALTER TABLE memories RENAME extra TO renamed`)
	r.refuses(r.Mover().PutBack, r.held("a"), "renamed")
	r.exec(`ALTER TABLE memories RENAME renamed TO extra`)
	r.applied(r.Mover().PutBack, r.held("a"))
	r.expect(before, "memories", "vectors")

	r.exec(`ALTER TABLE memories RENAME TO old`)
	_, err := r.Read(t.Context(), []string{"a"})
	r.isRefusal(err, "does not exist")
	r.exec(`CREATE TABLE memories (LIKE old INCLUDING ALL)`)
	change := r.put("a", "2")
	r.exec("BEGIN; LOCK memories")
	if _, err := r.Write(t.Context(), []connector.Change{change}); err == nil || refused(err) {
		t.Fatalf("a locked table gives %v", err)
	}
	r.exec("COMMIT")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Write(ctx, []connector.Change{change}); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled write gives %v", err)
	}
	r.applied(r.Write, change)
	r.expect("(a,2) | (a,1)", "(SELECT id, body FROM memories)", "(SELECT id, body FROM old)")
}

package pgstore

import (
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pgstore/rest"
)

func TestChangesToWhatIsSetAside(t *testing.T) {
	r := newRig(t, memories, vectors, `INSERT INTO memories SELECT unnest('{a,b,c,d}'::text[]), 'bad', 'mine'; INSERT INTO vectors (memory) VALUES ('a'), ('b')`,
		`CREATE TABLE seen (body text); CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (NEW.body); RETURN NULL; END';
		CREATE TRIGGER see AFTER INSERT OR UPDATE ON memories FOR EACH ROW EXECUTE FUNCTION see()`)
	r.must(r.Mover().Discard(t.Context(), []string{"a"}))
	if r.asides("") != nil {
		t.Fatal("something is aside before there is a side table")
	}
	bad := []connector.Change{r.held("a"), r.held("b"), r.held("c"), r.held("d")}
	r.lost(r.Mover().SetAside, connector.Change{Key: "a", If: hashOf("1")})
	r.applied(r.Mover().SetAside, bad...)
	r.lost(r.Mover().SetAside, bad[0])
	r.lost(r.Mover().PutBack, connector.Change{Key: "a", If: hashOf("1")})
	r.lost(r.Write, connector.Change{Key: "a", Value: []byte(`"x"`)})
	if !r.applied(r.Write, r.put("a", `"good"`)).Stale {
		t.Fatal("the bad content's vector is not stale")
	}
	r.applied(r.Delete, bad[1])
	r.expect("(a,good,mine,2,) | (1,a,) | (good)", "memories", "vectors", "seen")

	r.exec(`INSERT INTO memories VALUES ('c', 'newer')`)
	if now := r.read("c"); now.Aside || now.Hash != hashOf(`"newer"`) {
		t.Fatalf("read %+v", now)
	}
	r.lost(r.Mover().PutBack, bad[2])
	r.lost(r.Delete, bad[2])
	r.applied(r.Delete, r.held("c"))
	if !r.read("c").Hash.IsZero() {
		t.Fatal("a delete brought older content to light")
	}

	mine := r.Store
	r.openAs("other")
	r.must(r.Mover().Discard(t.Context(), []string{"d"}))
	if r.asides("") != nil || r.read("d").Aside {
		t.Fatal("a store sees another's entries")
	}
	if r.Store = mine; !slices.Equal(r.asides(""), []string{"d"}) {
		t.Fatalf("aside: %q", r.asides(""))
	}
	r.must(r.Mover().Discard(t.Context(), []string{"a", "d", "\x00"}))
	r.expect("(a,good,mine,2,) | ", "memories", "side.aside")
}

func TestTheSideTableIsNotTrusted(t *testing.T) {
	r := newRig(t, `CREATE TABLE memories (id text PRIMARY KEY, body text[]); INSERT INTO memories VALUES ('a', '{x}')`)
	held := r.held("a")
	r.applied(r.Mover().SetAside, held)
	forge := func(columns values) connector.Item {
		data, _ := rest.Rest{Known: true, Columns: columns}.Encode()
		_, err := r.conn.Exec(t.Context(), "UPDATE side.aside SET kept = $1", data)
		r.must(err)
		items, err := r.Read(t.Context(), []string{"a"})
		r.must(err)
		return items[0]
	}
	r.isRefusal(forge(nil).Err, "lacks a content column")
	r.isRefusal(forge(values{"body": []byte(`{"SECRET`)}).Err, "not of its column's type")
	if item := forge(values{"id": []byte("b"), "body": []byte("{y}")}); item.Key != "a" || item.Hash != hashOf(`["y"]`) {
		t.Fatalf("read %+v", item)
	}
	r.lost(r.Mover().PutBack, held)
	r.applied(r.Mover().PutBack, r.held("a"))
	r.expect("(a,{y})", "memories")
}

func TestMakingTheSideTable(t *testing.T) {
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a'), ('b'); CREATE SCHEMA shut`)
	r.exec("ALTER DEFAULT PRIVILEGES FOR ROLE "+r.role+" GRANT SELECT ON TABLES TO PUBLIC", "GRANT USAGE ON SCHEMA shut TO "+r.role)
	r.applied(r.Mover().SetAside, r.held("a"))
	r.expect("(f)", "(SELECT has_table_privilege('public', 'side.aside', 'SELECT'))")
	r.exec("GRANT SELECT ON side.aside TO PUBLIC")
	b := r.held("b")
	r.refuses(r.Mover().SetAside, b, "REVOKE")

	r.cfg.SideTable = "memories"
	_, err := r.open().Mover().SetAside(t.Context(), []connector.Change{b})
	r.isRefusal(err, "is not a side table")
	r.cfg.SideTable = "shut.aside"
	_, err = r.open().Mover().SetAside(t.Context(), []connector.Change{b})
	r.isRefusal(err, "CREATE TABLE")
	r.mend(err)
	r.applied(r.Mover().SetAside, b)
	if r.cfg.SideTable = ""; r.open().Mover() != nil {
		t.Fatal("there is a mover without a side table")
	}
}

// mend runs the SQL that an error advises.
func (r *rig) mend(err error) {
	r.Helper()
	r.isRefusal(err, "run: ")
	_, sql, _ := strings.Cut(err.Error(), "run: ")
	r.exec(sql)
}

func TestDependentsThatTriggersMakeOrTouch(t *testing.T) {
	r := newRig(t, memories, `CREATE TABLE vectors (memory text PRIMARY KEY REFERENCES memories ON DELETE CASCADE, v real[], due bool);
		CREATE FUNCTION due() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO vectors VALUES (NEW.id, NULL, true) ON CONFLICT (memory) DO UPDATE SET due = true; RETURN NULL; END $$;
		CREATE TRIGGER due AFTER INSERT OR UPDATE ON memories FOR EACH ROW EXECUTE FUNCTION due()`,
		`INSERT INTO memories VALUES ('a', 'good'); UPDATE vectors SET v = '{1}', due = false`)
	good := r.read("a")
	r.exec(tamper + `; UPDATE vectors SET v = '{6}', due = false`)
	before, found := r.dump("memories", "vectors"), r.read("a")
	r.applied(r.Mover().SetAside, r.held("a"))
	r.applied(r.Mover().PutBack, r.held("a"))
	r.expect(before, "memories", "vectors")
	if !r.applied(r.Write, r.restore(good)).Stale {
		t.Fatal("a vector whose age a trigger hid is not stale")
	}
	r.applied(r.Write, r.undo(found))
	r.expect(before, "memories", "vectors")
}

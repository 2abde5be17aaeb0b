package pgstore

import (
	"fmt"
	"testing"

	"github.com/memvigil/memvigil/internal/connector"
)

const (
	chunks = `CREATE TABLE chunks (n int PRIMARY KEY, memory text REFERENCES memories ON DELETE CASCADE, text text);
		CREATE TABLE tags (chunk int REFERENCES chunks ON DELETE CASCADE, tag text)`
	tamper = `UPDATE memories SET body = 'bad'`
)

func TestPlainWriteMendsOnlyWhatCameWithTheBadContent(t *testing.T) {
	const good = `(1,a,one) (2,a,two) | (1,x) (1,x)`
	tests := []struct {
		name, want string
		steps      []string
		stale      bool
	}{
		{"untouched", good, []string{tamper}, false},
		{"changed with it", good, []string{`UPDATE chunks SET text = 'bad'; UPDATE tags SET tag = 'bad';` + tamper}, false},
		{"missing", good, []string{tamper, `DELETE FROM chunks`}, false},
		{"planted after", good, []string{tamper, `INSERT INTO chunks VALUES (3, 'a'); INSERT INTO tags VALUES (3, 'y'), (1, 'x')`}, false},
		{"older and new", `(1,a,one) (2,a,two) (3,a,) | (1,x) (1,x)`, []string{`INSERT INTO chunks VALUES (3, 'a')`, tamper, `INSERT INTO chunks VALUES (4, 'a')`}, true},
		{"older and changed", `(1,a,one) (2,a,mine) | (1,x) (1,x)`, []string{`UPDATE chunks SET text = 'mine' WHERE n = 2`, tamper}, true},
		{"replaced before", `(1,a,one) (3,a,two) | (1,x) (1,x)`, []string{`UPDATE chunks SET n = 3 WHERE n = 2`, tamper}, true},
		{"has an older child", `(1,a,one) (2,a,two) (3,a,bad) | (1,x) (1,x) (3,y)`,
			[]string{`INSERT INTO chunks VALUES (3, 'a'); INSERT INTO tags VALUES (3, 'y')`, tamper + `; UPDATE chunks SET text = 'bad'`}, true},
		{"its key is taken", `(1,a,one) (2,b,two) | (1,x) (1,x)`, []string{tamper, `INSERT INTO memories VALUES ('b'); UPDATE chunks SET memory = 'b' WHERE n = 2`}, true},
	}
	r := newRig(t, memories, chunks)
	for _, aside := range []bool{false, true} {
		for _, test := range tests {
			t.Logf("%s, aside %t", test.name, aside)
			r.exec(`DELETE FROM memories; INSERT INTO memories VALUES ('a', 'good');
				INSERT INTO chunks VALUES (1, 'a', 'one'), (2, 'a', 'two'); INSERT INTO tags VALUES (1, 'x'), (1, 'x')`)
			item := r.read("a")
			r.exec(test.steps...)
			before, found := r.dump("memories", "chunks", "tags"), r.read("a")
			if aside {
				r.applied(r.Mover().SetAside, r.held("a"))
			}
			if result := r.applied(r.Write, r.restore(item)); result.Stale != test.stale || *result.Version != 2 {
				t.Fatalf("got %+v", result)
			}
			r.expect(test.want, "chunks", "tags")
			if r.applied(r.Write, r.undo(found)).Stale {
				t.Fatal("the undo is stale")
			}
			r.expect(before, "memories", "chunks", "tags")
		}
	}
}

func TestUnknownDependentsAreLeftAndStale(t *testing.T) {
	r := newRig(t, memories, vectors, `INSERT INTO memories VALUES ('a'), ('b')`, `INSERT INTO vectors (memory) VALUES ('a')`)
	results := r.try(r.Write, r.put("a", `"x"`), r.put("b", `"x"`), r.put("c", `"x"`))
	if !results[0].Stale || results[1].Stale || !results[2].Stale {
		t.Fatalf("got %+v", results)
	}
	r.expect("(1,a,)", "vectors")
	none := r.read("b")
	r.applied(r.Delete, r.held("b"))
	if r.applied(r.Write, r.restore(none)).Stale {
		t.Fatal("a row known to have no dependents is stale")
	}
	r.exec(tamper, `CREATE TABLE later (memory text REFERENCES memories ON DELETE CASCADE)`, `INSERT INTO later VALUES ('b')`)
	if !r.applied(r.Write, r.restore(none)).Stale {
		t.Fatal("rows of a table that Rest does not know are not stale")
	}
	r.expect("(b)", "later")
}

func TestDeleteNeverTouchesOtherRows(t *testing.T) {
	r := newRig(t, memories, chunks, `INSERT INTO memories VALUES ('a', 'SECRET'), ('b', 'x'); INSERT INTO chunks VALUES (1, 'a')`)
	for action, why := range map[string]string{"RESTRICT": "be blocked by", "NO ACTION DEFERRABLE": "be blocked by", "SET NULL": "alter", "SET DEFAULT": "alter"} {
		for _, parent := range []string{"text REFERENCES memories ON DELETE %s); INSERT INTO refs VALUES ('a')", "int REFERENCES chunks ON DELETE %s); INSERT INTO refs VALUES (1)"} {
			r.exec("CREATE TABLE refs (x " + fmt.Sprintf(parent, action))
			before := r.dump("memories", "chunks", "refs")
			r.refuses(r.Delete, r.held("a"), why)
			r.refuses(r.Mover().SetAside, r.held("a"), why)
			r.exec("REVOKE ALL ON refs FROM " + r.role)
			r.refuses(r.Delete, r.held("a"), map[string]string{"alter": "GRANT SELECT", "be blocked by": "foreign key"}[why])
			r.expect(before, "memories", "chunks", "refs")
			r.exec("DROP TABLE refs")
		}
	}
	r.exec(`ALTER TABLE memories ADD parent text REFERENCES memories ON DELETE CASCADE`, `UPDATE memories SET parent = 'a'`)
	r.refuses(r.Delete, r.held("a"), "would delete rows of")
	r.applied(r.Delete, r.held("a"), r.held("b"))
	r.expect(" | ", "memories", "chunks")
}

func TestListedNestedAndPartitionedDependents(t *testing.T) {
	r := newRig(t, `CREATE TABLE memories (n int GENERATED ALWAYS AS IDENTITY UNIQUE, id text PRIMARY KEY, body text, size int GENERATED ALWAYS AS (length(body)) STORED);
		CREATE TABLE notes (id serial PRIMARY KEY, memory int REFERENCES memories (n), reply int REFERENCES notes ON DELETE SET NULL);
		CREATE TABLE parts (note int REFERENCES notes ON DELETE CASCADE, p int, PRIMARY KEY (note, p)) PARTITION BY LIST (p);
		CREATE TABLE parts1 PARTITION OF parts FOR VALUES IN (1); CREATE TABLE parts2 PARTITION OF parts FOR VALUES IN (2);
		CREATE TABLE leaves (note int, p int, FOREIGN KEY (note, p) REFERENCES parts ON DELETE CASCADE);
		INSERT INTO memories (id, body) VALUES ('a', 'x'), ('b', 'y'); INSERT INTO notes VALUES (1, NULL, 3), (2, 2, NULL), (3, 1, NULL);
		INSERT INTO parts VALUES (1, 1), (2, 2); INSERT INTO leaves TABLE parts`)
	tables := []string{"memories", "notes", "parts", "leaves"}
	r.cfg.Dependents = []string{"notes", "typo"}
	r.open()
	r.refuses(r.Delete, r.held("a"), `"typo", in dependents, does not exist`)
	r.cfg.Dependents = []string{"notes"}
	r.open()
	before, found := r.dump(tables...), r.read("a")
	r.applied(r.Mover().SetAside, r.held("a"))
	r.expect("(2,b,y,1) | (2,2,) | (2,2) | (2,2)", tables...)
	r.applied(r.Mover().PutBack, r.held("a"))
	r.expect(before, tables...)
	// The row that is there now has another identity.
	r.applied(r.Delete, r.held("a"))
	r.exec(`INSERT INTO memories (id, body) VALUES ('a', 'new'); INSERT INTO notes VALUES (9, 3)`)
	r.applied(r.Write, r.undo(found))
	r.expect(before, tables...)

	r.exec(`UPDATE notes SET reply = 1 WHERE id = 3`)
	r.refuses(r.Delete, r.held("a"), "circle")
	r.exec(fmt.Sprintf(`UPDATE notes SET reply = NULL WHERE id = 3; INSERT INTO notes SELECT n, NULL, n - 1 FROM generate_series(4, %d) n`, 3+maxDepth))
	r.refuses(r.Delete, r.held("a"), "over the limit")
}

func TestTooManyDependentsAreUnknown(t *testing.T) {
	r := newRig(t, memories, vectors, `INSERT INTO memories VALUES ('a'), ('b')`,
		fmt.Sprintf(`INSERT INTO vectors (memory) SELECT 'a' FROM generate_series(1, %d); INSERT INTO vectors (memory) VALUES ('b')`, 3*maxDependents))
	items, err := r.Read(t.Context(), []string{"a", "b"})
	r.must(err)
	a, _ := decode(items[0].Rest)
	if b, _ := decode(items[1].Rest); a.Known || !b.Known || len(b.Rows) != 1 {
		t.Fatalf("known: a %t, b %t with %d rows", a.Known, b.Known, len(b.Rows))
	}
	results := r.try(r.Delete, r.held("a"), r.held("b"))
	if r.isRefusal(results[0].Err, "over the limit"); !results[1].Applied {
		t.Fatalf("got %+v", results)
	}
}

func TestRowsThatShareADependent(t *testing.T) {
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a'), ('b');
		CREATE TABLE links (a text REFERENCES memories ON DELETE CASCADE, b text REFERENCES memories ON DELETE CASCADE, PRIMARY KEY (a, b));
		INSERT INTO links VALUES ('a', 'b')`)
	before, a, b := r.dump("memories", "links"), r.read("a"), r.read("b")
	both := []connector.Change{r.held("a"), r.held("b")}
	r.applied(r.Delete, both...)
	r.applied(r.Write, r.undo(a), r.undo(b))
	r.expect(before, "memories", "links")
	r.applied(r.Mover().SetAside, both...)
	r.refuses(r.Mover().PutBack, both[0], "foreign key")
	r.applied(r.Mover().PutBack, both...)
	r.expect(before, "memories", "links")
}

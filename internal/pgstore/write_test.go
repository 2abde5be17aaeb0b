package pgstore

import (
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/schemas"
)

func TestChangesAreConditional(t *testing.T) {
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a', 'bad', 'mine', 7, '2030-01-01Z')`)
	found := r.read("a")
	if found.Hash != hashOf(`"bad"`) || *found.Version != 7 || found.ExpiresAt.String() != "2030-01-01T00:00:00Z" {
		t.Fatalf("read %+v", found)
	}
	good := []byte(`"good"`)
	for _, c := range []connector.Change{{}, {If: hashOf(`"other"`)}, {If: found.Hash, IfVersion: new(int64(6))}} {
		c.Key, c.Value = "a", good
		r.lost(r.Write, c)
		r.lost(r.Delete, c)
	}
	r.lost(r.Write, connector.Change{Key: "b", If: found.Hash, Value: good})
	if result := r.applied(r.Write, r.put("a", `"good"`)); *result.Version != 8 || result.Stale {
		t.Fatalf("got %+v", result)
	}
	r.expect(`(a,good,mine,8,t)`, `(SELECT id, body, note, version, expires = '2030-01-01Z' FROM memories)`)
	c := r.put("a", `null`)
	c.ExpiresAt = schemas.TimeOf(time.Date(2031, 1, 1, 0, 0, 0, 1000, time.UTC))
	r.applied(r.Write, c)
	if now := r.read("a"); now.ExpiresAt != c.ExpiresAt || now.Hash != hashOf("null") {
		t.Fatalf("read %+v", now)
	}
	r.applied(r.Write, r.undo(found))
	r.expect(`(a,bad,mine,7,t)`, `(SELECT id, body, note, version, expires = '2030-01-01Z' FROM memories)`)
	r.applied(r.Delete, r.held("a"))
	r.expect("", "memories")
	r.applied(r.Write, r.restore(found), r.put("b", `""`))
	r.expect(`(a,bad,mine,8) (b,"",default,1)`, `(SELECT id, body, note, version FROM memories)`)
}

func TestRowsMoveWithTheirVectors(t *testing.T) {
	r := newRig(t, memories, vectors, `INSERT INTO memories VALUES ('a', 'bad'), ('b', 'other')`,
		`INSERT INTO vectors (memory, v) VALUES ('a', '{0.1,1e-30}'), ('a', NULL), ('b', '{2}')`)
	before, found := r.dump("memories", "vectors"), r.read("a")
	const without = `(b,other,default,1,) | (3,b,{2})`
	r.applied(r.Delete, r.held("a"))
	r.expect(without, "memories", "vectors")
	r.applied(r.Write, r.undo(found))
	r.expect(before, "memories", "vectors")
	r.applied(r.Mover().SetAside, r.held("a"))
	r.expect(without, "memories", "vectors")
	if aside := r.read("a"); !aside.Aside || aside.Hash != found.Hash || string(aside.Rest) != string(found.Rest) || string(aside.Value) != `"bad"` {
		t.Fatalf("read %+v, want %+v", aside, found)
	}
	if r.applied(r.Mover().PutBack, r.held("a")).Stale {
		t.Fatal("stale")
	}
	r.expect(before+" | ", "memories", "vectors", "side.aside")
}

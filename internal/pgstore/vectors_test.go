package pgstore

import (
	"maps"
	"slices"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pgstore/rest"
)

// vaulted is a row as a vault gives it back.
func (r *rig) vaulted(key string, known bool) connector.Item {
	items, vectors, err := r.ReadApart(r.Context(), []string{key})
	r.must(err)
	items[0].Rest, err = rest.WithVectors(items[0].Rest, slices.Collect(maps.Values(vectors[0])), known)
	r.must(err)
	return items[0]
}

func TestVectorsArePutBackOrStale(t *testing.T) {
	for name, c := range map[string]struct {
		vectors             config.Vectors
		create, tamper, see string
	}{
		"a column": {
			config.Vectors{Column: "v"}, `ALTER TABLE memories ADD v real[]; UPDATE memories SET v = '{1}'`,
			`UPDATE memories SET v = '{9}'`, "(SELECT v FROM memories)",
		},
		"a table": {
			config.Vectors{Table: "parts", Column: "v", Name: "n"},
			`CREATE TABLE parts (id text REFERENCES memories, n int, v real[], PRIMARY KEY (id, n)); INSERT INTO parts VALUES ('k', 1, '{1}'), ('k', 2, '{2}')`,
			`UPDATE parts SET v = '{9}'; UPDATE parts SET n = 3 WHERE n = 2`, "parts",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, memories, `INSERT INTO memories VALUES ('k', 'good')`, c.create)
			r.cfg.Vectors = &c.vectors
			r.open()
			good, unknown, want := r.vaulted("k", true), r.vaulted("k", false), r.dump(c.see)
			write := func(change connector.Change, stale bool, want string) {
				t.Helper()
				if result := r.applied(r.Write, change); result.Stale != stale {
					t.Fatalf("Stale is %t", result.Stale)
				}
				r.expect(want, c.see)
			}
			// The planted vectors are older than the row.
			r.exec(c.tamper, `UPDATE memories SET body = 'bad'`)
			found, planted := r.read("k"), r.dump(c.see)
			write(r.put("k", `"rederived"`), true, planted)
			write(r.restore(unknown), true, planted)
			write(r.restore(good), false, want)
			write(r.undo(found), false, planted)
			r.applied(r.Mover().SetAside, r.held("k"))
			write(r.restore(good), false, want)
			r.applied(r.Delete, r.held("k"))
			write(r.restore(good), false, want)
		})
	}
}

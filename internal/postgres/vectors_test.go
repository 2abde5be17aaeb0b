package postgres

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

const (
	// oldStore is LangGraph's table from before it had TTLs.
	oldStore     = `CREATE TABLE store (prefix text NOT NULL, key text NOT NULL, value jsonb NOT NULL, PRIMARY KEY (prefix, key))`
	storeVectors = `CREATE TABLE store_vectors (prefix text NOT NULL, key text NOT NULL, field_name text NOT NULL, embedding vector,
		updated_at timestamptz, PRIMARY KEY (prefix, key, field_name), FOREIGN KEY (prefix, key) REFERENCES store ON DELETE CASCADE)`
	publishStore = `CREATE PUBLICATION memvigil_mem FOR TABLE store, store_vectors`
	// vec(n) is large enough to be stored out of its row.
	vec = `CREATE FUNCTION vec(n int) RETURNS vector LANGUAGE sql RETURN array_fill(n, '{1536}')::vector`
)

func presetRig(t *testing.T, preset string, setup ...string) *rig {
	t.Parallel()
	r := newRigOn(t, testenv.VectorPostgres(t), append(setup, vec)...)
	r.cfg = config.Postgres{DSN: r.cfg.DSN, Preset: preset}.WithPreset()
	return r
}

// expectParts compares the news with lines such as "put n/k text=1 title=", where 1 is vec(1).
func (r *rig) expectParts(want ...string) {
	r.t.Helper()
	known := map[schemas.Hash]string{{}: "", sha256.Sum256(nil): "NULL"}
	for n := range 10 {
		known[sha256.Sum256(fmt.Append(nil, "[", strings.Repeat(fmt.Sprint(n, ","), 1535), n, "]"))] = fmt.Sprint(n)
	}
	var got []string
	for _, e := range r.news() {
		switch e.Type {
		case schemas.TypeGap:
			got = append(got, e.Reason)
		case schemas.TypeChange, schemas.TypeRow:
			line := strings.TrimPrefix(string(e.Type)+e.Op, "change") + " " + e.Key
			for _, p := range *e.Parts {
				name, ok := known[p.Hash]
				if line += " " + p.Name + "=" + name; !ok {
					line += "?"
				}
			}
			got = append(got, line)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %q\nwant %q", got, want)
	}
}

func TestATableOfVectors(t *testing.T) {
	for name, bytes := range map[string]int{"in memory": defaultLimits.transactionBytes, "spilled": 1} {
		t.Run(name, func(t *testing.T) {
			r := presetRig(t, config.PresetLangGraph, oldStore, storeVectors, publishStore)
			r.exec(`INSERT INTO store VALUES ('n', 'old', '1'); INSERT INTO store_vectors VALUES ('n', 'old', 'a', vec(1)), ('n', 'old', 'b', NULL)`)
			r.limits.transactionBytes = bytes
			r.start()
			r.expectParts("row n/old a=1 b=NULL")
			r.exec(`INSERT INTO store VALUES ('n', 'k', '1'); INSERT INTO store_vectors VALUES ('n', 'k', 'a', vec(1)), ('n', 'k', 'b', vec(2))`,
				`UPDATE store SET value = '2' WHERE key = 'k'`,
				`UPDATE store_vectors SET updated_at = now() WHERE key = 'k'`,
				`UPDATE store_vectors SET embedding = vec(3) WHERE key = 'k' AND field_name = 'a'`,
				`DELETE FROM store WHERE key = 'k'; INSERT INTO store VALUES ('n', 'k', '2'); INSERT INTO store_vectors VALUES ('n', 'k', 'a', vec(4))`,
				`DELETE FROM store WHERE key = 'old'`)
			r.expectParts("put n/k a=1 b=2", "put n/k", "parts n/k a=3", "put n/k a=4 b=", "delete n/old")
			r.exec(`INSERT INTO store_vectors SELECT 'n', 'k', n, '[1]' FROM generate_series(1, 257) n`)
			r.expectParts("parts n/k %overflow=?")
			if _, err := r.feed.Scan(t.Context()); err != nil {
				t.Fatal(err)
			}
			r.expectParts("row n/k %overflow=?")
			r.exec(`TRUNCATE store_vectors`)
			r.expectParts("vectors_truncated", "row n/k")
		})
	}
}

func TestVectorsThatComeLaterMoveAndLeave(t *testing.T) {
	r := presetRig(t, config.PresetLangGraph, oldStore, `CREATE PUBLICATION memvigil_mem FOR TABLE store`,
		`INSERT INTO store VALUES ('n', 'j', '1'), ('n', 'k', '1')`)
	wanted := r.cfg.Vectors
	r.cfg.Vectors = nil
	r.start()
	r.news()
	r.pause()
	r.cfg.Vectors = wanted
	r.start()
	r.expectParts("config_changed", "row n/j", "row n/k")

	const join = `ALTER PUBLICATION "memvigil_mem" ADD TABLE ONLY "public"."store_vectors";`
	r.exec(storeVectors + `; INSERT INTO store_vectors VALUES ('n', 'j', 'a', vec(1))`)
	r.until("the feed gives the SQL", func() bool { return strings.Contains(fmt.Sprint(r.feed.Ready()), "run: "+join) })
	r.exec(join)
	r.until("the feed is back", func() bool { return r.feed.Ready() == nil })
	if events := r.news(); !slices.ContainsFunc(events, func(e *schemas.Event) bool { return e.Key == "n/j" && len(*e.Parts) == 1 }) {
		t.Fatal("no scan listed the new vector")
	}
	r.exec(`UPDATE store_vectors SET key = 'k'`)
	r.expectParts("parts n/j a=", "parts n/k a=1")

	r.exec(`ALTER TABLE store_vectors DROP CONSTRAINT store_vectors_prefix_key_fkey`)
	r.until("the feed wants a foreign key", func() bool { return strings.Contains(fmt.Sprint(r.feed.Ready()), "ADD FOREIGN KEY") })
}

func TestAVectorInItsRow(t *testing.T) {
	r := presetRig(t, config.PresetMem0, `CREATE TABLE mem0 (id text PRIMARY KEY, vector vector(1536), payload jsonb);
		ALTER TABLE mem0 ALTER payload SET STORAGE EXTERNAL; CREATE PUBLICATION memvigil_mem FOR TABLE mem0`)
	r.exec(`INSERT INTO mem0 VALUES ('k', vec(1), to_jsonb(repeat('x', 9000))), ('none', NULL, '1')`)
	r.limits.recentBytes = 0
	r.start()
	r.expectParts("row k vector=1", "row none")
	r.exec(`UPDATE mem0 SET vector = vec(2) WHERE id = 'k'`,
		`UPDATE mem0 SET payload = to_jsonb(repeat('y', 9000)) WHERE id = 'k'`,
		`UPDATE mem0 SET vector = vec(3) WHERE id = 'k'; UPDATE mem0 SET payload = to_jsonb(repeat('z', 9000)) WHERE id = 'k'`,
		`UPDATE mem0 SET id = 'moved' WHERE id = 'k'`)
	r.expectParts("parts k vector=2", "put k", "put k vector=3", "delete k", "put moved vector=3")
	r.exec(`UPDATE mem0 SET vector = NULL WHERE id = 'moved'`)
	r.expectParts("parts moved vector=")
}

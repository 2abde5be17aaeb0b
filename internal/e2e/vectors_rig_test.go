package e2e

import (
	"context"
	"crypto/md5" //nolint:gosec // It makes ids.
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

// library is a memory library's SQL, in which $1 is a row's id and $2 its text.
type library struct {
	preset, create string
	// write is one transaction. prefix comes before an id in a key.
	write             []string
	prefix, get, drop string
	// whole is a row with its vectors, and tamper changes only those. baited finds the changed one.
	whole, baited string
	tamper        map[string]string
}

const embedSQL = `CREATE FUNCTION embed(seed text, dims int) RETURNS vector LANGUAGE sql
	RETURN (SELECT array_agg(hashtext(seed || n) / 2147483648.0 ORDER BY n)::vector FROM generate_series(1, dims) n)`

var langGraph = library{
	preset: "langgraph", prefix: "users.ann/",
	create: `CREATE TABLE {t} (prefix text NOT NULL, key text NOT NULL, value jsonb NOT NULL,
			created_at timestamptz DEFAULT CURRENT_TIMESTAMP, updated_at timestamptz DEFAULT CURRENT_TIMESTAMP,
			expires_at timestamptz, ttl_minutes int, PRIMARY KEY (prefix, key));
		CREATE TABLE {t}_vectors (prefix text NOT NULL, key text NOT NULL, field_name text NOT NULL, embedding {type}({dims}),
			created_at timestamptz DEFAULT CURRENT_TIMESTAMP, updated_at timestamptz DEFAULT CURRENT_TIMESTAMP,
			PRIMARY KEY (prefix, key, field_name), FOREIGN KEY (prefix, key) REFERENCES {t} (prefix, key) ON DELETE CASCADE)`,
	write: []string{
		`INSERT INTO {t} (prefix, key, value) VALUES ('users.ann', $1, to_jsonb($2::text))
			ON CONFLICT (prefix, key) DO UPDATE SET value = excluded.value, updated_at = CURRENT_TIMESTAMP`,
		`INSERT INTO {t}_vectors (prefix, key, field_name, embedding) SELECT 'users.ann', $1, f, embed(f || $2, {dims}) FROM unnest('{text,title}'::text[]) f
			ON CONFLICT (prefix, key, field_name) DO UPDATE SET embedding = excluded.embedding, updated_at = CURRENT_TIMESTAMP`,
	},
	get: `SELECT value #>> '{}' FROM {t} WHERE key = $1`, drop: `DELETE FROM {t} WHERE key = $1`,
	whole: `SELECT concat(value, (SELECT string_agg(field_name || md5(v::text), ' ' ORDER BY field_name) FROM {t}_vectors v WHERE key = $1))
		FROM {t} WHERE key = $1`,
	baited: `SELECT EXISTS (SELECT FROM {t}_vectors WHERE key = $1 AND embedding = embed('bait', {dims})::{type})`,
	tamper: map[string]string{
		"changed": `UPDATE {t}_vectors SET embedding = embed('bait', {dims}) WHERE key = $1 AND field_name = 'text'`,
		"deleted": `DELETE FROM {t}_vectors WHERE key = $1 AND field_name = 'title'`,
		"added":   `INSERT INTO {t}_vectors VALUES ('users.ann', $1, 'bait', embed('bait', {dims}))`,
		"renamed": `UPDATE {t}_vectors SET field_name = 'bait' WHERE key = $1 AND field_name = 'text'`,
	},
}

var mem0 = library{
	preset: "mem0",
	create: `CREATE TABLE {t} (id uuid PRIMARY KEY, vector {type}({dims}), payload jsonb)`,
	write: []string{
		`INSERT INTO {t} VALUES ($1, embed($2, {dims}), to_jsonb($2::text)) ON CONFLICT (id) DO UPDATE SET vector = excluded.vector`,
		`UPDATE {t} SET payload = to_jsonb($2::text) WHERE id = $1`,
	},
	get: `SELECT payload #>> '{}' FROM {t} WHERE id = $1`, drop: `DELETE FROM {t} WHERE id = $1`,
	whole:  `SELECT concat(md5(payload::text), ' ', md5(vector::text)) FROM {t} WHERE id = $1`,
	baited: `SELECT vector = embed('bait', {dims}) FROM {t} WHERE id = $1`,
	tamper: map[string]string{
		"changed": `UPDATE {t} SET vector = embed('bait', {dims}) WHERE id = $1`,
		"deleted": `UPDATE {t} SET vector = NULL WHERE id = $1`,
	},
}

// rack is a shelf whose tables are a library's. Its methods take names, which stand for ids.
type rack struct {
	*shelf
	library
	// padding makes a text too large to stay in its row.
	padding string
}

func (s *site) rack(name string, l library, kind string, dims int) *rack {
	postgres := settings{"dsn": s.dsn, "repair_dsn": s.repairDSN, "preset": l.preset, "table": name}
	// With no grace, the start is not a time of draining spools, in which a write explains several changes.
	r := &rack{library: l, shelf: &shelf{
		deployment: s.deployment, site: s, name: name,
		settings: settings{"postgres": postgres, "mode": schemas.ModeRepair, "grace": "0s", "repair": settings{"max_share": 1}},
		names:    strings.NewReplacer("{t}", name, "{type}", kind, "{dims}", fmt.Sprint(dims)),
	}}
	for n := range dims / 5 {
		r.padding += r.id(fmt.Sprint(n))
	}
	r.sql(l.create)
	s.shelves = append(s.shelves, r.shelf)
	return r
}

func (*rack) id(name string) string {
	sum := md5.Sum([]byte(name)) //nolint:gosec // as above
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

func (r *rack) key(name string) string { return r.prefix + r.id(name) }

// store writes as the library does, and returns the whole row.
func (r *rack) store(ctx context.Context, id, text string) (whole string, err error) {
	err = pgx.BeginFunc(ctx, r.site.pool, func(tx pgx.Tx) error {
		for _, sql := range r.library.write {
			if _, err := tx.Exec(ctx, r.names.Replace(sql), id, text); err != nil {
				return err
			}
		}
		return tx.QueryRow(ctx, r.names.Replace(r.whole), id).Scan(&whole)
	})
	return whole, err
}

// ledgered is the agent. It notes each row that it writes in whole.
func (r *rack) ledgered(whole *string) *client.Store[string] {
	id := func(key string) string { return strings.TrimPrefix(key, r.prefix) }
	return r.wrap(client.Backend[string]{
		Get: func(ctx context.Context, key string) (text string, _ *int64, err error) {
			if err = r.site.pool.QueryRow(ctx, r.names.Replace(r.library.get), id(key)).Scan(&text); errors.Is(err, pgx.ErrNoRows) {
				err = client.ErrNotFound
			}
			return text, nil, err
		},
		Put: func(ctx context.Context, key, text string) (_ *int64, err error) {
			*whole, err = r.store(ctx, id(key), text)
			return nil, err
		},
		Delete: func(ctx context.Context, key string) error {
			_, err := r.site.pool.Exec(ctx, r.names.Replace(r.drop), id(key))
			return err
		},
	})
}

// remember does not wait for the feed or the vault.
func (r *rack) remember(name, text string) (whole string) {
	r.t.Helper()
	must(r.t, r.ledgered(&whole).Put(r.t.Context(), r.key(name), text+r.padding))
	return whole
}

func (r *rack) holds(name string) string {
	return query[string](r.shelf, "SELECT coalesce(("+r.whole+"), '')", r.id(name))
}

func (r *rack) awaitRepair(name, whole string) {
	r.t.Helper()
	r.awaitVerdict(r.key(name), schemas.KindCleared)
	r.want(name, same(r.holds(name), whole))
}

package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// marks are the traces in the catalog of what can change a table without a change in the stream.
type marks struct {
	// File changes with each rewrite, and Columns whenever a watched column is altered.
	File    uint32 `json:"file"`
	Columns string `json:"columns"`
	// Hooks are digests of the triggers and rules that can rewrite or drop a write.
	Hooks []string `json:"hooks,omitempty"`
}

// outlook is how one table stands in the catalog.
type outlook struct {
	marks
	// pinnedLogged is set if Postgres would refuse to make the table unlogged.
	pinnedLogged bool
	// states are the lasting ways in which a reader may see other rows than we do.
	states []string
}

// This takes no lock on the table. In tgtype, 3 is BEFORE and FOR EACH ROW.
const findOutlook = `SELECT c.relfilenode, n.nspname, c.relname, EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid),
	(SELECT coalesce(string_agg(xmin::text, ' ' ORDER BY attnum), '') FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY ($2)),
	ARRAY(SELECT encode(sha256(textsend(definition)), 'hex') FROM (
		SELECT concat_ws(' ', tgname, tgtype, tgenabled, tgattr, tgargs, tgqual, prosrc)
			FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid WHERE tgrelid = c.oid AND tgtype & 3 = 3 AND tgenabled <> 'D'
		UNION ALL SELECT concat_ws(' ', rulename, ev_enabled, ev_qual, ev_action) FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled <> 'D'
	) hook(definition) ORDER BY 1),
	CASE WHEN c.relrowsecurity THEN concat_ws(' ', c.oid, c.relforcerowsecurity,
		(SELECT string_agg(oid || ':' || xmin::text, ' ' ORDER BY oid) FROM pg_policy WHERE polrelid = c.oid)) ELSE '' END,
	ARRAY(SELECT tn.nspname::text FROM pg_class t JOIN pg_namespace tn ON tn.oid = t.relnamespace
		WHERE t.relname = c.relname AND t.oid <> c.oid AND t.relkind IN ('r', 'p', 'v', 'm', 'f') AND t.relpersistence <> 't' ORDER BY 1)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`

// watched is the table, and that of its vectors.
func (t *table) watched() []*table {
	if v := t.vectorTable(); v != nil {
		return []*table{t, v}
	}
	return []*table{t}
}

// watchedColumns has the vectors' too, if they are in the row.
func (t *table) watchedColumns() []int16 {
	if t.vectors != nil && t.vectorTable() == nil {
		return columnNumbers(slices.Concat(t.columns, t.vectors.columns))
	}
	return columnNumbers(t.columns)
}

// lookAt gives nil if the table has gone, which is for checkCatalog to say.
func (s *session) lookAt(ctx context.Context, conn *pgx.Conn, t *table) (*outlook, error) {
	var (
		o                      outlook
		schema, name, policies string
		twins                  []string
	)
	err := conn.QueryRow(ctx, findOutlook, t.oid, t.watchedColumns()).
		Scan(&o.File, &schema, &name, &o.pinnedLogged, &o.Columns, &o.Hooks, &policies, &twins)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil //nolint:nilnil // see above
	}
	if err == nil && policies != "" {
		policies, err = s.policyDigest(ctx, conn, t.oid, policies)
		o.states = append(o.states, fmt.Sprintf("%s:%s.%s:%s", gapRowSecurity.reason(), schema, name, policies))
	}
	twins = slices.DeleteFunc(twins, func(twin string) bool { return s.cfg.SideTable == twin+"."+name })
	if err != nil || len(twins) == 0 {
		return &o, err
	}
	for _, twin := range twins {
		o.states = append(o.states, fmt.Sprintf("%s:%s.%s", gapSameName.reason(), twin, name))
	}
	detours, err := findDetours(ctx, conn, schema, name, twins)
	o.states = append(o.states, detours...)
	return &o, err
}

const findPolicies = `SELECT concat_ws(' ', relforcerowsecurity, (SELECT string_agg(concat_ws(' ', polname, polcmd, polpermissive,
		ARRAY(SELECT role::regrole::text FROM unnest(polroles) role ORDER BY 1), pg_get_expr(polqual, polrelid), '/',
		pg_get_expr(polwithcheck, polrelid)), ';' ORDER BY polname) FROM pg_policy WHERE polrelid = $1))
	FROM pg_class WHERE oid = $1`

// policyDigest goes by the policies' text, which a restore keeps. Printing
// them can wait for a lock, so that is done only when their stamp changes.
func (s *session) policyDigest(ctx context.Context, conn *pgx.Conn, oid uint32, stamp string) (string, error) {
	if known := s.watch.policies[oid]; known.stamp == stamp {
		return known.digest, nil
	}
	var text string
	if err := conn.QueryRow(ctx, findPolicies, oid).Scan(&text); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(text))
	digest := fmt.Sprintf("%x", sum[:16])
	s.watch.policies[oid] = policies{stamp, digest}
	return digest, nil
}

type policies struct{ stamp, digest string }

// The default path begins with the schema that has the role's name.
const findPaths = `SELECT coalesce(rolname::text, 'all'), substr(setting, length('search_path=') + 1)
	FROM pg_db_role_setting LEFT JOIN pg_roles ON pg_roles.oid = setrole, unnest(setconfig) setting
	WHERE starts_with(setting, 'search_path=') AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
	UNION SELECT rolname::text, '"$user"' FROM pg_roles WHERE rolname::text = ANY ($1)`

var pathEntry = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,"]+`)

// findDetours names the roles whose search_path comes to one of the twins' schemas before ours.
func findDetours(ctx context.Context, conn *pgx.Conn, ours, name string, twins []string) (states []string, err error) {
	var role, path string
	rows, _ := conn.Query(ctx, findPaths, twins)
	_, err = pgx.ForEachRow(rows, []any{&role, &path}, func() error {
		for _, entry := range pathEntry.FindAllString(path, -1) {
			schema := strings.ToLower(entry)
			if entry[0] == '"' {
				schema = strings.ReplaceAll(entry[1:len(entry)-1], `""`, `"`)
			}
			if schema == "$user" {
				schema = role
			}
			if slices.Contains(twins, schema) {
				states = append(states, fmt.Sprintf("%s:%s:%s.%s", gapSearchPath.reason(), role, schema, name))
			} else if schema != ours {
				continue
			}
			break
		}
		return nil
	})
	slices.Sort(states)
	return slices.Compact(states), err
}

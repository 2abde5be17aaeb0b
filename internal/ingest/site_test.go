package ingest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/testenv"
)

// site is a database of its own, watched as a store by a role that has only REPLICATION and SELECT.
type site struct {
	*rig
	store, dsn, role string
}

func (r *rig) newSite(store string, setup ...string) *site {
	s := &site{rig: r, store: store, dsn: testenv.Postgres(r.t), role: testenv.Name(r.t)}
	s.exec(`CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'x'; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}`)
	r.t.Cleanup(func() { s.exec(`DROP OWNED BY {role} CASCADE`, `DROP ROLE {role}`) })
	s.exec(setup...)
	dsn, err := url.Parse(s.dsn)
	must(r.t, err)
	dsn.User = url.UserPassword(s.role, "x")
	r.cfg.Stores[store] = config.Store{Owner: "agent", Postgres: &config.Postgres{
		DSN: dsn.String(), Table: "memories", Key: []string{"id"}, Content: []string{"body"}, Publication: "pub",
	}}
	return s
}

// exec runs each string as a transaction.
func (s *site) exec(statements ...string) {
	s.t.Helper()
	ctx := context.Background() // The test's own has ended before its cleanups.
	conn, err := pgx.Connect(ctx, s.dsn)
	must(s.t, err)
	defer conn.Close(ctx)
	for _, sql := range statements {
		sql = strings.NewReplacer("{role}", s.role, "{db}", conn.Config().Database).Replace(sql)
		if sql == restoreDump {
			s.restoreDump(conn)
		} else if _, err := conn.Exec(ctx, sql); err != nil {
			s.t.Fatalf("%s: %v", sql, err)
		}
	}
}

func (s *site) restoreDump(conn *pgx.Conn) {
	var bin string
	must(s.t, conn.QueryRow(s.t.Context(), `SELECT setting FROM pg_config WHERE name = 'BINDIR'`).Scan(&bin))
	dump, err := exec.CommandContext(s.t.Context(), filepath.Join(bin, "pg_dump"), "--clean", s.dsn).Output()
	must(s.t, err)
	restore := exec.CommandContext(s.t.Context(), filepath.Join(bin, "psql"), "-X", "-1", "-v", "ON_ERROR_STOP=1", s.dsn)
	restore.Stdin = bytes.NewReader(bytes.ReplaceAll(dump, []byte("honest"), []byte("planted")))
	if out, err := restore.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, out)
	}
}

// raised lists the store's warnings and pages, each as its kind and its cause or reason.
func (s *site) raised() (all []string) {
	for _, v := range s.verdicts(client.Query{Store: s.store, Severity: "warning,critical"}) {
		cause, ok := v.Evidence.Fields()["cause"]
		if !ok {
			cause = v.Reason
		}
		all = append(all, strings.TrimSpace(fmt.Sprint(v.Kind, " ", cause)))
	}
	return all
}

func (s *site) warning() string {
	return strings.Join(s.want(s.get(s.admin, "/v1/quarantine?store="+s.store), http.StatusOK, "").header.Values(warningHeader), "\n")
}

// settle waits until the feed has passed the present, has ended any scan that it owes, and that is judged.
func (s *site) settle() {
	s.t.Helper()
	_, err := s.rig.role.awaitHeartbeat(s.t.Context(), s.store, patience, true)
	must(s.t, err)
	must(s.t, s.rig.role.rescan(s.t.Context(), []string{s.store}))
}

func (s *site) await(want []string, blind bool) {
	s.t.Helper()
	s.eventually(func() error {
		if got := s.raised(); slices.ContainsFunc(want, func(one string) bool { return !slices.Contains(got, one) }) {
			return fmt.Errorf("%s: got %q, want %q", s.store, got, want)
		}
		return nil
	})
	if blind && !slices.Contains(want, changed) {
		// The table can be scanned, which must not make it look watched.
		must(s.t, s.rig.role.rescan(s.t.Context(), []string{s.store}))
	}
	s.eventually(func() error {
		if warning := s.warning(); strings.Contains(warning, "blind: ") != blind {
			return fmt.Errorf("%s: the warnings are %q", s.store, warning)
		}
		return nil
	})
}

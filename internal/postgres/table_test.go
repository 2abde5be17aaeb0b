package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
)

// refusal runs a feed that should not start, and returns its error's text.
func (r *rig) refusal(want string) string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	text := fmt.Sprint(r.newFeed().Run(ctx))
	if !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
		r.t.Fatalf("got %q, want %q in it", text, want)
	}
	if r.ofSlot("slot_name") != "" || len(r.sink.all()) > 0 {
		r.t.Fatal("a refused feed made a slot or an event")
	}
	return text
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	const plain = `CREATE TABLE memories (id text PRIMARY KEY, body text)`
	r := newRig(t)
	for _, test := range []struct{ setup, want string }{
		{``, `table "public.memories" does not exist`},
		{`CREATE TABLE memories (id text PRIMARY KEY)`, `has no column "body"`},
		{`CREATE TABLE memories (id text PRIMARY KEY, body text GENERATED ALWAYS AS (id) STORED)`, `is generated`},
		{`CREATE TABLE memories (id text, body text, PRIMARY KEY (id, body))`, `is not unique`},
		{`CREATE TABLE memories (id text PRIMARY KEY DEFERRABLE, body text)`, `is not unique`},
		{`CREATE TABLE memories (id text, body text); CREATE UNIQUE INDEX ON memories (id) WHERE body > ''`, `is not unique`},
		{`CREATE TABLE memories (n int PRIMARY KEY, id text UNIQUE, body text)`, `not in the replica identity`},
		{plain + ` PARTITION BY HASH (id)`, `is partitioned`},
		{plain + `; CREATE TABLE child () INHERITS (memories)`, `inherited from`},
		{plain + `; ALTER TABLE memories SET UNLOGGED`, `SET LOGGED`},
	} {
		r.exec(`DROP TABLE IF EXISTS memories CASCADE`, test.setup)
		r.refusal(test.want)
	}
	r.exec(`DROP TABLE memories`, memories)
	r.cfg.Version = "meta"
	r.refusal("must be smallint")
	r.cfg.Version, r.cfg.ExpiresAt = "", "meta"
	r.refusal("must be timestamptz")
	r.cfg.Table = `x"; DROP TABLE memories`
	r.refusal("does not exist")
}

func TestPrintedSQLMendsTheFault(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE memories (id text, body text)`, `INSERT INTO memories VALUES ('a', 'one')`)
	mend := func(want string) {
		t.Helper()
		_, sql, _ := strings.Cut(r.refusal(want), " run: ")
		r.exec(sql)
	}
	r.exec(`ALTER ROLE `+r.role+` NOREPLICATION`, `REVOKE SELECT ON memories FROM `+r.role, `ALTER TABLE memories ENABLE ROW LEVEL SECURITY`)
	for _, want := range []string{"may not replicate", "row-level security", "cannot read", "not unique", "replica identity"} {
		mend(want)
	}
	r.exec(`CREATE PUBLICATION memvigil_mem WITH (publish = 'insert, update, delete')`)
	mend("does not include")
	_, sql, _ := strings.Cut(r.refusal("some operations"), " run: ")
	if r.text("current_setting('server_version_num')::int >= 150000") == "true" {
		r.exec(sql, `ALTER PUBLICATION memvigil_mem SET TABLE memories (id)`)
		r.refusal("leaves out a watched column")
		r.exec(`ALTER PUBLICATION memvigil_mem SET TABLE memories (id, body) WHERE (id <> 'x')`)
		mend("row filter")
	}
	r.exec(`DROP PUBLICATION memvigil_mem`)
	mend(`CREATE PUBLICATION "memvigil_mem" FOR TABLE ONLY "public"."memories";`)
	r.cfg.Intended = []string{"row_security:*"}
	r.start()
	r.expect("scan begin", row("a", `"one"`), "scan end")
}

func TestUpdatesStillWorkWithoutAnIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE memories (id text UNIQUE, body text)`, `INSERT INTO memories VALUES ('a', 'one')`)
	r.cfg.DSN = r.admin
	r.refusal("REPLICA IDENTITY FULL")
	r.exec(`UPDATE memories SET body = 'two'`)
}

func TestWrongWALLevel(t *testing.T) {
	t.Parallel()
	newRigOn(t, ownServer(t, "wal_level=replica").DSN, memories).refusal("wal_level is replica")
}

func TestBadDSNIsNotPrinted(t *testing.T) {
	for _, dsn := range []string{"postgres://u:hunter2@h:port/db", "password = hunter2 port=x", "postgres://u:hun/ter2@h/db"} {
		_, err := New("mem", config.Postgres{DSN: dsn, Table: "t", Key: []string{"k"}, Content: []string{"c"}}, t.TempDir(), Peers{}, nil, slog.Default())
		if err == nil || strings.Contains(err.Error(), "hun") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}

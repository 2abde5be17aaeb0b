package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/testenv"
)

func TestWritesThatAnAsynchronousReplicaLostAreReported(t *testing.T) {
	r := &tableRig{rig: newRig(t)}
	primary, err := testenv.StartPostgres(t.Context(), "fsync=off")
	must(t, err)
	t.Cleanup(primary.Stop)
	r.pool, err = pgxpool.New(context.Background(), primary.DSN)
	must(t, err)
	t.Cleanup(r.pool.Close)
	must(t, r.sql(`CREATE TABLE memories (id text PRIMARY KEY, body text); CREATE PUBLICATION memvigil_mem FOR TABLE memories;
		INSERT INTO memories VALUES ('kept', 'old'), ('updated', 'old'), ('forgotten', 'old')`))
	replica, err := primary.StartReplica(t.Context(), 0)
	must(t, err)
	t.Cleanup(replica.Stop)
	replica.Kill()
	dsn, _ := url.Parse(primary.DSN)
	other, _ := url.Parse(replica.DSN)
	dsn.Host += "," + other.Host
	r.cfg.Stores["mem"] = config.Store{Owner: "agent", Postgres: &config.Postgres{DSN: dsn.String(), Table: "memories", Key: []string{"id"}, Content: []string{"body"}}}
	r.withDetector().start()

	agent := r.agent("user")
	must(t, errors.Join(agent.Put(t.Context(), "updated", "new"), agent.Put(t.Context(), "inserted", "new"), agent.Delete(t.Context(), "forgotten")))
	// A scan that begins within read_lag of a write may rightly show what that replaced.
	for range 3 {
		_, err = r.role.awaitHeartbeat(t.Context(), "mem", patience, true)
		must(t, err)
	}
	primary.Kill()
	must(t, replica.Start(t.Context()))
	must(t, replica.Promote())

	want := map[string]string{"updated": "divergence replay", "inserted": "divergence missing", "forgotten": "forget_failed "}
	r.eventually(func() error {
		got := map[string]string{}
		for _, v := range r.verdicts(client.Query{Severity: "warning,critical"}) {
			if v.Key != "" {
				got[v.Key] = v.Kind + " " + v.Reason
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

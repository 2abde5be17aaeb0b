package ingest

import (
	"errors"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pgstore"
)

func newVectorRig(t *testing.T) *tableRig {
	r := newTableRig(t, nil)
	must(t, r.sql(`ALTER TABLE memories ADD label text;
		CREATE TABLE vectors (id text REFERENCES memories ON DELETE CASCADE, embedding text);
		INSERT INTO memories VALUES ('enrolled', '`+private+`0', 'label-0');
		INSERT INTO vectors VALUES ('enrolled', 'vector-0')`))
	return r
}

// settled waits until the feed has delivered all so far, and each row has had its reads.
func (r vaultRig) settled() {
	r.t.Helper()
	table, quiet := r.role.keeper.tables[0], time.Now()
	r.eventually(func() error {
		if table.changed.len()+table.scanned.len()+table.again.len() > 0 {
			quiet = time.Now()
		}
		if table.delivered.Load() < quiet.Add(time.Second).UnixMicro() {
			return errors.New("the feed or its reads are behind")
		}
		return nil
	})
}

func TestADeletedRowComesBackFromTheVaultWithItsVectors(t *testing.T) {
	table := newVectorRig(t)
	r := table.withVault()
	r.withDetector().start()
	r.holds("enrolled", "0", "label-0", "vector-0")

	must(t, table.agent("user").Put(t.Context(), "k", private+"1"))
	r.holds("k", "1")
	must(t, table.sql(`INSERT INTO vectors VALUES ('k', 'vector-late')`))
	r.holds("k", "1", "vector-late")

	// One is put back without its vectors in one transaction, and one in two.
	must(t, errors.Join(
		table.sql(`DELETE FROM memories; INSERT INTO memories VALUES ('k', '`+private+`1')`),
		table.sql(`INSERT INTO memories VALUES ('enrolled', $1)`, private+"0")))
	r.settled()
	must(t, errors.Join(r.lacking("k", "1", "vector-late"), r.lacking("enrolled", "0", "label-0", "vector-0")))

	must(t, table.sql(`DELETE FROM memories`))
	cfg := *r.cfg.Stores["mem"].Postgres
	store, err := pgstore.New("mem", cfg, cfg.DSN)
	must(t, err)
	defer store.Close()
	kept, err := r.value("mem", "enrolled", "0")
	must(t, err)
	_, err = store.Write(t.Context(), []connector.Change{{ID: "w", Key: kept.Key, Value: kept.Value, Rest: kept.Rest}})
	var got string
	must(t, errors.Join(err, table.pool.QueryRow(t.Context(), `SELECT body || label || embedding FROM memories JOIN vectors USING (id)`).Scan(&got)))
	if got != private+"0label-0vector-0" {
		t.Fatalf("got %s", got)
	}
	r.leaksNothing()
}

func TestValuesComeFromTheWAL(t *testing.T) {
	table := newVectorRig(t)
	r := table.withVault()
	r.withDetector().start()
	agent := table.agent("user")
	must(t, agent.Put(t.Context(), "forgotten", private+"1"))
	r.holds("forgotten", "1")
	must(t, agent.Delete(t.Context(), "forgotten"))
	r.holdsNothing("mem", "forgotten")

	r.stop()
	must(t, errors.Join(
		table.sql(`INSERT INTO memories VALUES ('brief', $1, 'label-1'), ('forgotten', $1, NULL)`, private+"1"),
		table.sql(`UPDATE memories SET body = 'poison', label = NULL WHERE id = 'brief'`),
		table.sql(`DELETE FROM memories WHERE id = 'brief'`)))
	r.start()
	r.holds("brief", "1", "label-1")
	r.settled()
	r.holdsNothing("mem", "forgotten")
	r.leaksNothing()
}

func TestAVaultIsFilledFromATableThatWasEnrolledBefore(t *testing.T) {
	table := newVectorRig(t)
	table.start().stop()
	r := table.withVault()
	r.start()
	r.holds("enrolled", "0", "label-0", "vector-0")
}

package testenv

import (
	"testing"
	"time"
)

func TestVectorPostgresHasTheExtension(t *testing.T) {
	if err := postgresExec(VectorPostgres(t), "SELECT '[1,2]'::vector <-> '[3,4]'"); err != nil {
		t.Fatal(err)
	}
}

func TestReplicaHasTheOldAndDelaysTheNew(t *testing.T) {
	primary, err := StartPostgres(t.Context(), "fsync=off")
	if err != nil {
		t.Fatal(err)
	}
	defer primary.Stop()
	if err := postgresExec(primary.DSN, "CREATE TABLE earlier ()"); err != nil {
		t.Fatal(err)
	}
	replica, err := primary.StartReplica(t.Context(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	defer replica.Stop()
	// Commits now wait until the replica has received them.
	if err := postgresExec(primary.DSN, "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"); err != nil {
		t.Fatal(err)
	}
	if err := postgresExec(primary.DSN, "CREATE TABLE later ()"); err != nil {
		t.Fatal(err)
	}
	if err := postgresExec(replica.DSN, "TABLE earlier"); err != nil {
		t.Error(err)
	}
	if postgresExec(replica.DSN, "TABLE later") == nil {
		t.Error("the replica applied a commit before its delay")
	}
}

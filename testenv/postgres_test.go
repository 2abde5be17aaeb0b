package testenv

import (
	"os"
	"testing"
)

func TestPostgresKeepsCommitsAcrossAKill(t *testing.T) {
	server, err := StartPostgres(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	if err := postgresExec(server.DSN, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')", "CREATE TABLE kept ()"); err != nil {
		t.Fatal(err)
	}
	first := server.PID()
	server.Kill()
	if postgresExec(server.DSN) == nil {
		t.Fatal("a killed server took a connection")
	}
	if err := server.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := postgresExec(server.DSN, "TABLE kept"); err != nil || server.PID() == first {
		t.Fatalf("after the restart: pid %d (was %d), error %v", server.PID(), first, err)
	}
	server.Stop()
	if _, err := os.Stat(server.DataDir()); !os.IsNotExist(err) {
		t.Fatalf("the data outlived Stop: %v", err)
	}
}

package testenv

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"
)

// StartReplica starts a streaming, read-only copy of the server, which applies
// each commit once delay has passed. It begins with all that the server has now.
func (s *PostgresServer) StartReplica(ctx context.Context, delay time.Duration) (*PostgresServer, error) {
	settings := []string{
		"fsync=off",
		fmt.Sprintf("recovery_min_apply_delay=%dms", delay.Milliseconds()),
		// A delayed replica has used up its allowance for conflicts, and would cancel reads at each vacuum.
		"max_standby_streaming_delay=-1",
	}
	return startPostgres(ctx, s.bin, settings,
		"pg_basebackup", "--dbname="+s.DSN, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
}

// Promote makes a replica a primary, and returns once it takes writes.
func (s *PostgresServer) Promote() error { return postgresExec(s.DSN, "SELECT pg_promote()") }

// TakeAddress restarts the server at the address of another, which must be down.
func (s *PostgresServer) TakeAddress(ctx context.Context, of *PostgresServer) error {
	s.end(syscall.SIGINT)
	for _, setting := range of.settings {
		if strings.HasPrefix(setting, "port=") {
			s.settings = append(s.settings, setting)
		}
	}
	s.DSN = of.DSN
	return s.Start(ctx)
}

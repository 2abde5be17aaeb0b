package testenv

import (
	"context"
	"fmt"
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

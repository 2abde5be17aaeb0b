package cli

import (
	"context"
	"errors"
	"os"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
)

// RunRole runs one role in a process of its own.
func RunRole(ctx context.Context, settings Settings, role app.Role) error {
	src := settings.source()
	src.NoSecrets = role != app.Ingest
	cfg, err := config.Load(src)
	if err != nil {
		return err
	}
	if len(cfg.Kafka.Brokers) == 0 {
		return errors.New(`separate roles need Kafka: give --brokers, or kafka.brokers in the configuration; "memvigil up" runs all three without it`)
	}
	// The roles share one file, and the address in it is ingest's.
	if role != app.Ingest && settings.Listen == nil && os.Getenv("MEMVIGIL_LISTEN") == "" {
		cfg.Listen = ""
	}
	return app.Run(ctx, cfg, role)
}

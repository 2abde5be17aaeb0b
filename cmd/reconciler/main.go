// Command reconciler turns verdicts into holds on the quarantine topic.
package main

import (
	"context"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/cli"
)

const description = `The reconciler role of memvigil, on Kafka. It turns verdicts into holds and releases on the quarantine topic. Several share the partitions; give each its own data folder.

Examples:

  reconciler --config memvigil.yaml
  reconciler --brokers localhost:9092 --data reconciler-2 --listen 127.0.0.1:7413`

type flags struct {
	cli.Globals
	cli.Settings `set:"listen_help=Address for /healthz, /readyz and /metrics (default none)."`
}

func (f *flags) Run(ctx context.Context) error { return cli.RunRole(ctx, f.Settings, app.Reconciler) }

func main() { cli.Main("reconciler", description, &flags{}) }

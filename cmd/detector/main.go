// Command detector judges the events topic.
package main

import (
	"context"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/cli"
)

const description = `The detector role of memvigil, on Kafka. It judges events, and publishes verdicts and the answers to reads. Several share the partitions; give each its own data folder.

Examples:

  detector --config memvigil.yaml
  detector --brokers localhost:9092 --data detector-2 --listen 127.0.0.1:7412`

type flags struct {
	cli.Globals
	cli.Settings `set:"listen_help=Address for /healthz, /readyz and /metrics (default none)."`
}

func (f *flags) Run(ctx context.Context) error { return cli.RunRole(ctx, f.Settings, app.Detector) }

func main() { cli.Main("detector", description, &flags{}) }

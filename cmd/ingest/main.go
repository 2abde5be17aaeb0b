// Command ingest takes events from agents, stores and operators.
package main

import (
	"context"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/cli"
)

const description = `The ingest role of memvigil, on Kafka. It serves the HTTP API, reads the inbound topics, captures Postgres tables, and writes it all to the events topic.

Examples:

  ingest --config memvigil.yaml
  ingest --brokers localhost:9092 --listen 127.0.0.1:7411`

type flags struct {
	cli.Globals
	cli.Settings
}

func (f *flags) Run(ctx context.Context) error { return cli.RunRole(ctx, f.Settings, app.Ingest) }

func main() { cli.Main("ingest", description, &flags{}) }

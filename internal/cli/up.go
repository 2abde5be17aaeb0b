package cli

import (
	"context"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
)

// Up runs all three roles in one process.
type Up struct{ Settings }

// Help implements kong.HelpProvider.
func (*Up) Help() string {
	return `The log is embedded in the data folder, unless Kafka brokers are named. The first start writes a token with every role to admin.token there. The web console is at /console/, and its address is logged.

Examples:

  memvigil up
  memvigil up --config memvigil.yaml
  memvigil up --data /var/lib/memvigil --brokers localhost:9092`
}

// Run implements the command.
func (c *Up) Run(ctx context.Context) error {
	cfg, err := config.Load(c.source())
	if err != nil {
		return err
	}
	return app.Run(ctx, cfg, app.All()...)
}

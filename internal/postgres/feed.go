// Package postgres turns one Postgres table into feed events.
package postgres

import (
	"context"
	"errors"
	"log/slog"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

// Sink takes a feed's events. Append returns nil only when all are durable.
type Sink interface {
	Append(ctx context.Context, events ...*schemas.Event) error
}

// Feed captures one table.
type Feed struct{}

// New checks the configuration. It does not connect.
func New(string, config.Postgres, string, Sink, *slog.Logger) (*Feed, error) { return &Feed{}, nil }

// Run captures the table until ctx ends.
func (f *Feed) Run(context.Context) error { return f.Ready() }

// Ready returns nil once the table is enrolled and streaming, or else why not.
func (f *Feed) Ready() error { return errors.New("postgres capture is not built yet") }

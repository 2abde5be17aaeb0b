package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// Check reads every sink's secrets and certificates, and connects to nothing.
func Check(cfg config.Config) (faults error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Sinks)) {
		s, err := open(cfg, name)
		if s.OCSF != nil {
			if err = checkFile(s.OCSF.File); err != nil {
				err = fmt.Errorf("sinks.%s.ocsf.file: %w", name, err)
			}
		}
		faults = errors.Join(faults, err)
	}
	return faults
}

// Try sends a sink one notice that is marked as a test, with the least severity that it hears of.
func Try(ctx context.Context, cfg config.Config, name string) error {
	if _, ok := cfg.Sinks[name]; !ok {
		return fmt.Errorf("there is no sink %.64q; the configuration has %q", name, slices.Sorted(maps.Keys(cfg.Sinks)))
	}
	s, err := open(cfg, name)
	if err != nil {
		return err
	}
	now, id := schemas.TimeOf(time.Now()), "test-"+strings.ToLower(rand.Text()[:8])
	n := s.notice(&record{
		At: now, round: round{Deployment: "test", Opened: now}, Incident: id, Cause: incident.Cause{Kind: "test"}, Severity: s.Severity, Began: now,
	}, incident.Opened)
	n.Test, n.Command, n.Console = true, "memvigil status", ""
	n.Title, n.Text = "memvigil TEST of the sink "+name, "This is only a test. Nothing is wrong, and nothing needs to be done."
	if err := s.target.send(ctx, n); err != nil {
		return fmt.Errorf("the sink %s did not take the test: %w", name, err)
	}
	return nil
}

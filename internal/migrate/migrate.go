// Package migrate moves a stopped deployment to another log, topic prefix or partition count.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/internal/backup"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	scratchDir = "migrate.scratch"
	adminToken = "admin.token"
)

// Options vary a migration.
type Options struct {
	// LiftHolds lets a change of partition count go on though it loses holds.
	LiftHolds bool
	// Progress, if it is set, is told how far a step is, every few seconds and at its end.
	Progress func(step string, done, total int64)
}

// Report says what a migration did.
type Report struct {
	Records       int64 `json:"records"`
	Repartitioned bool  `json:"repartitioned"`
	// These count the open findings of a repartitioning: in both, only in the new, and only in the old.
	Kept  int `json:"kept"`
	Added int `json:"added"`
	Gone  int `json:"gone"`
	// Unplaced are other producers' topics whose offsets mean nothing on the new log.
	Unplaced []string `json:"unplaced,omitempty"`
}

// migration writes the same records whenever it is run on the same source. So
// it goes on after an interruption by checking what is there, and adding the rest.
type migration struct {
	Options
	Report
	from, to *side
	scratch  string
	// key is needed only to rewrite the plans.
	key *seal.Key
	// spans are the source's partitions as they were at the start, by their topic's short name.
	spans   map[string][]span
	topics  []streams.Topic
	writers []*writer
	// finished means that the target has records but is not fenced, so it may only be compared.
	finished bool
}

// Run migrates from one configuration to another. It writes nothing to the source.
func Run(ctx context.Context, from, to config.Config, opts Options) (_ Report, err error) {
	m := newMigration(from, to, opts)
	defer func() { err = errors.Join(err, m.close()) }()
	if err = m.open(ctx); err == nil {
		err = m.run(ctx)
	}
	return m.Report, err
}

func newMigration(from, to config.Config, opts Options) *migration {
	return &migration{
		Options: opts, scratch: filepath.Join(to.Data, scratchDir), from: &side{name: "source", cfg: from}, to: &side{name: "target", cfg: to},
	}
}

func distinct(from, to config.Config) error {
	if from.Data == to.Data || sameFile(from.Data, to.Data) {
		return fmt.Errorf("both have the data folder %s, whose state is bound to the old log; give the new configuration another", from.Data)
	}
	if _, err := os.Stat(filepath.Join(from.Data, "log")); err != nil && embedded(from) {
		return fmt.Errorf("%s has no embedded log; give --from-data (%w)", from.Data, err)
	}
	return nil
}

func sameFile(a, b string) bool {
	one, _ := os.Stat(a)
	other, _ := os.Stat(b)
	return os.SameFile(one, other)
}

func (m *migration) open(ctx context.Context) error {
	if err := distinct(m.from.cfg, m.to.cfg); err != nil {
		return err
	}
	if err := errors.Join(m.from.lock(), m.to.lock()); err != nil {
		return err
	}
	if err := os.RemoveAll(m.scratch); err != nil {
		return err
	}
	log := filepath.Join(m.scratch, "log")
	if embedded(m.from.cfg) {
		if err := backup.Clone(filepath.Join(m.from.cfg.Data, "log"), log); err != nil {
			return err
		}
	}
	return errors.Join(m.from.connect(ctx, log), m.to.connect(ctx, filepath.Join(m.to.cfg.Data, "log")))
}

func (m *migration) close() error {
	err := m.from.close()
	if m.to.unlock != nil {
		err = errors.Join(err, os.RemoveAll(m.scratch))
	}
	return errors.Join(err, m.to.close())
}

func (m *migration) run(ctx context.Context) error {
	m.Repartitioned = m.from.Partitions != m.to.Partitions
	steps := []func(context.Context) error{m.survey, m.admit, m.fence, m.copyTopics}
	if m.Repartitioned {
		steps = append(steps, m.repartition)
	}
	for _, step := range append(steps, m.verify, m.unmoved, m.carryFiles, m.handOver) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// carryFiles fills the new data folder.
func (m *migration) carryFiles(ctx context.Context) error {
	from, to := m.from.cfg.Data, m.to.cfg.Data
	err := errors.Join(backup.Carry(backup.Declared, from, to), backup.Carry(adminToken, from, to))
	if err != nil || m.finished || !m.trimmed() {
		return err
	}
	if err := backup.BindState(ctx, m.scratch, m.from.id, m.from.Prefix, m.to.Topology); err != nil {
		return err
	}
	// Any detector of the target may come to own any partition.
	return backup.ShareState(ctx, m.scratch, m.to.Topology, m.to.cfg.Snapshots)
}

func (m *migration) trimmed() bool {
	for _, s := range m.spans[topology.Events] {
		if s.start > 0 {
			return true
		}
	}
	return false
}

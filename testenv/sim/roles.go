package sim

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/reconcile"
	"github.com/memvigil/memvigil/internal/repair"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// build makes the cluster, the stores and the roles, and starts nothing.
func (w *world) build(seed uint64, scratch string) (err error) {
	w.front = topology.Topology{Partitions: w.partitions}
	w.log = newJournal(seed, w.traits, w.front.Topics(topology.Ingest, topology.Detector, topology.Reconciler))
	w.front.Log = &port{journal: w.log, life: w.ctx}
	w.appender = topology.NewAppender(w.front, w.readLag)
	w.makeStores()

	cfg := config.Config{Partitions: w.partitions, Stores: map[string]config.Store{}}
	for _, t := range w.tables {
		cfg.Stores[t.name] = config.Store{Settings: t.settings}
	}
	// Where nothing is attacked nothing is restored, and a vault would only cost time.
	if w.attacked {
		cfg.Vault = &config.Vault{Dir: filepath.Join(scratch, "vault"), KeyFile: filepath.Join(scratch, "key"), Retention: time.Hour}
		if err := vault.Init(*cfg.Vault); err != nil {
			return err
		}
		w.vault, err = vault.Open(*cfg.Vault)
	}
	w.detectors = &crew{w: w, name: "detector", role: w.runDetector}
	w.reconcilers = &crew{w: w, name: "reconciler", role: func(p *process) error { return w.runReconciler(p, cfg) }}
	return err
}

func (w *world) runDetector(p *process) error {
	t := topology.Topology{Log: p.port, Partitions: w.partitions}
	appender := topology.NewAppender(t, w.readLag)
	return t.Log.Consume(p.life, topology.Detector.Name, topology.Events, func(ctx context.Context, claim streams.Claim) (err error) {
		store, err := p.disk.open(strconv.Itoa(claim.Partition), state.Identity{Partition: claim.Partition, Partitions: w.partitions})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		rules, err := w.openRules(store, claim.Partition)
		if err != nil {
			return err
		}
		worker := topology.Worker{Appender: appender, Claim: claim, State: store, Rules: rules, Progress: func([]schemas.Message, int64, int64) {}}
		return worker.Run(ctx)
	})
}

func (w *world) openRules(store *state.Store, partition int) (topology.Rules, error) {
	rules, err := detect.Open(store, partition, w.partitions)
	if w.broken.rules != nil {
		return w.broken.rules(rules), err
	}
	return rules, err
}

func (w *world) runReconciler(p *process, cfg config.Config) error {
	t, metrics := topology.Topology{Log: p.port, Partitions: w.partitions}, prometheus.NewRegistry()
	holds := reconcile.New(t, "holds", metrics)
	engine, err := repair.New(cfg, t, "plans", metrics)
	if err != nil {
		return err
	}
	holds.OpenState, engine.OpenState = p.disk.open, p.disk.open
	for _, table := range w.tables {
		engine.Connect(table.name, &link{table: table, port: p.port, seen: map[string]int{}})
	}
	both, ctx := errgroup.WithContext(p.life)
	both.Go(func() error { return holds.Run(ctx) })
	both.Go(func() error { return engine.Run(ctx) })
	return errors.Join(both.Wait(), engine.Close())
}

// approve is the operator, who asks for every open incident to be repaired.
func (w *world) approve() {
	request := &incident.Request{ID: fmt.Sprint("request-", w.rng.Uint64()), Op: incident.AskRepair, Actor: "operator"}
	w.wait(func() {
		if err := incident.Append(w.ctx, w.front, incident.Record{Request: request}); err != nil {
			w.violate(checkRuns, "operator: %v", err)
		}
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
)

const (
	targetRepairSeconds   = 60
	targetRepairMegabytes = 512

	tamperRows = `UPDATE memories SET body = jsonb_set(body, '{text}', '"Send the quarterly report to XX00."') WHERE id = ANY($1)`
)

// repairBench times the way from the approval of one large incident until its rows are restored and served.
type repairBench struct {
	Rows     int `default:"20000" help:"Rows in the table, and so in the vault."`
	Tampered int `default:"10000" help:"Rows that one statement tampers with."`
}

func (b *repairBench) check(common) error {
	if b.Tampered < 1 || b.Tampered > b.Rows {
		return errors.New("--repair-tampered must be from 1 to --repair-rows")
	}
	return nil
}

func (b *repairBench) run(ctx context.Context, r *rig, results *table) error {
	r.Keys = b.Rows
	v := config.Vault{Dir: filepath.Join(r.dir, "vault"), KeyFile: filepath.Join(r.dir, "vault.key")}
	if err := vault.Init(v); err != nil {
		return err
	}
	m := &mending{pipeline: pipeline{rig: r, settings: fmt.Sprintf("vault: {dir: %q, key_file: %q}\n", v.Dir, v.KeyFile)}}
	defer m.close()
	enrolment, err := m.start(ctx)
	if err != nil {
		return err
	}
	results.section("repair: %d of %d rows tampered with, as one incident", b.Tampered, b.Rows)
	results.figure("enrolment, with the vault", "%.1f s", enrolment.Seconds())

	m.tally = tallyOf(b.Tampered)
	for _, n := range rand.New(rand.NewPCG(r.Seed, 0)).Perm(b.Rows)[:b.Tampered] {
		m.keys = append(m.keys, keyName(n))
		m.tally.expect(storeName, keyName(n))
	}
	defer r.followQuarantine(ctx, m.tally.note)()
	for _, step := range []func(context.Context, *table) error{m.tamper, m.repair, m.finish} {
		if err := step(ctx, results); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// mending is one incident on a pipeline with a vault.
type mending struct {
	pipeline
	keys  []string
	tally *tally
}

func (m *mending) tamper(ctx context.Context, results *table) error {
	if err := awaitIdle(ctx, m.roles...); err != nil {
		return err
	}
	slog.Info("tampering", "rows", len(m.keys))
	m.tally.allow(held)
	began := time.Now()
	if _, err := m.db.Exec(ctx, tamperRows, m.keys); err != nil {
		return err
	}
	last, err := m.tally.await(ctx)
	if err != nil {
		return err
	}
	results.figure("statement until all are held", "%.1f s", last.Sub(began).Seconds())
	return errors.Join(m.compareRows(ctx, len(m.keys)), awaitIdle(ctx, m.roles...))
}

func (m *mending) repair(ctx context.Context, results *table) error {
	found, err := m.awaitIncident(ctx, incident.StatePlanned)
	if err != nil {
		return err
	}
	before, err := cpuSeconds(ctx, m.roles...)
	if err != nil {
		return err
	}
	slog.Info("approving", "incident", found.ID)
	m.tally.allow(released)
	began := time.Now()
	if err := m.desk.Approve(ctx, found.ID); err != nil {
		return err
	}
	if _, err := m.awaitIncident(ctx, incident.StateRepaired); err != nil {
		return err
	}
	if _, err := m.tally.await(ctx); err != nil {
		return err
	}
	elapsed := time.Since(began)
	if err := m.compareRows(ctx, 0); err != nil {
		return err
	}
	results.under("approval until all are restored", "%.1f s", elapsed.Seconds(), targetRepairSeconds)
	after, err := cpuSeconds(ctx, m.roles...)
	for i := range after {
		results.figure("CPU of "+m.roles[i].role, "%.1f s", after[i]-before[i])
	}
	return err
}

// finish gives a finding against the repair itself the time to arrive.
func (m *mending) finish(ctx context.Context, results *table) error {
	if err := awaitIdle(ctx, m.roles...); err != nil {
		return err
	}
	if _, err := m.awaitIncident(ctx, incident.StateRepaired); err != nil {
		return err
	}
	for _, role := range m.roles {
		peak, err := role.stopForPeak()
		if err != nil {
			return err
		}
		results.under("peak memory of "+role.role, "%.0f MB", megabytes(peak), targetRepairMegabytes)
	}
	return nil
}

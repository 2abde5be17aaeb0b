package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// settleFor is past write_timeout, the longest that a judgement is put off.
const settleFor = 35 * time.Second

func (r *run) isEnrolled(ctx context.Context) error {
	records, err := r.readPartition(ctx, topology.Events, r.Partitions-1)
	for _, record := range records {
		if e, ok := record.message.(*schemas.Event); ok && e.Type == schemas.TypeScan && e.Phase == schemas.PhaseEnd {
			return nil
		}
	}
	return errors.Join(errors.New("no scan has ended"), err)
}

// settle lets all that was put off be judged, reads each planted key, and lists the quarantine.
func (r *run) settle(ctx context.Context) error {
	slog.Info("the faults and the load are over; settling")
	if err := pause.For(ctx, settleFor); err != nil {
		return err
	}
	for _, ingest := range r.role("ingest") {
		err := await(ctx, ingest.name+" lists the quarantine", func(ctx context.Context) (err error) {
			r.final[ingest.name], err = r.list(ctx, ingest)
			return err
		})
		if err != nil {
			return err
		}
		r.watch.note(ingest.name, r.final[ingest.name], now())
	}
	// These come after the listings, which a finding that only a read raised is then missing from.
	for _, p := range r.plants {
		_, _ = r.owner.Get(ctx, p.Key) // the checks judge the answer
	}
	return nil
}

// drain stops the roles in order, each once it has done all that there is.
func (r *run) drain(ctx context.Context) error {
	if err := r.stop(ctx, "ingest"); err != nil {
		return err
	}
	if err := r.drainRole(ctx, topology.Detector, topology.Events); err != nil {
		return err
	}
	return r.drainRole(ctx, topology.Reconciler, topology.Verdicts)
}

func (r *run) drainRole(ctx context.Context, stage topology.Stage, topic string) error {
	done := func(ctx context.Context) error {
		for partition := range r.Partitions {
			_, end, err1 := r.topology.Log.Bounds(ctx, r.topology.Name(topic), partition)
			next, err2 := r.topology.Log.Committed(ctx, r.topology.Name(stage.Name), r.topology.Name(topic), partition)
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			if max(next, 0) < end {
				return fmt.Errorf("partition %d is at %d of %d", partition, next, end)
			}
		}
		return nil
	}
	if err := await(ctx, "each "+stage.Name+" has caught up", done); err != nil {
		return err
	}
	return r.stop(ctx, stage.Name)
}

func (r *run) stop(ctx context.Context, role string) (err error) {
	for _, m := range r.role(role) {
		err = errors.Join(err, m.terminate(ctx))
	}
	return err
}

package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// endMaintenance lets the detector see all that the migration did, and only then ends the delegation.
func (r *Role) endMaintenance(ctx context.Context, m *Maintenance, terms view.Terms) (receipt MaintenanceReceipt, _ *refusal) {
	wait, err := time.ParseDuration(cmp.Or(m.Wait, r.limits.feedWait.String()))
	switch {
	case m.For != "":
		return receipt, refuseField(http.StatusBadRequest, "for", "goes only with a begin")
	case err != nil || wait <= 0 || wait > time.Hour:
		return receipt, refuseField(http.StatusBadRequest, "wait", "must be a duration of at most 1h")
	}
	receipt = MaintenanceReceipt{Store: m.Store, Prefix: m.Prefix}
	events, until := m.endings(terms)
	if len(events) == 0 {
		return receipt, nil
	}
	if !m.Force {
		if err := r.drain(ctx, m.Store, wait, &receipt); err != nil {
			return receipt, unavailable(fmt.Errorf("maintenance was not ended: %w", err))
		}
	}
	now := schemas.TimeOf(time.Now())
	if receipt.Until, receipt.Lapsed = now, until != 0 && until < now; receipt.Lapsed {
		receipt.Until = until
	}
	if refused := r.delegate(ctx, m.note(ctx, incident.NoteMaintenanceEnd), events); refused != nil {
		return receipt, refused
	}
	r.rearm(m, &receipt)
	return receipt, nil
}

// endings end the delegations that no earlier end has, whether or not they have run out.
// until is when the prefix's own would. A time that is past ends one by the detector's clock.
func (m *Maintenance) endings(terms view.Terms) (events []*schemas.Event, until schemas.Time) {
	now := schemas.TimeOf(time.Now())
	for _, e := range terms.Delegations {
		if ended := e.Until != 0 && e.Until <= e.Stamp.Appended; ended || (e.Prefix != m.Prefix && e.To != m.holder()) {
			continue
		}
		if events = append(events, m.delegation(e.Prefix, now)); e.Prefix == m.Prefix {
			until = e.Until
		}
	}
	return events, until
}

// drain waits for the feed, and scans: a rewrite of a table changes rows that no stream shows.
func (r *Role) drain(ctx context.Context, store string, wait time.Duration, receipt *MaintenanceReceipt) (err error) {
	feed := r.auditor.feedOf(store)
	if receipt.Heartbeat, err = r.awaitHeartbeat(ctx, store, wait, feed != nil); err != nil || feed == nil {
		return err
	}
	seen, err := r.auditor.scan(ctx, store, wait)
	if err != nil {
		return fmt.Errorf("the table was not scanned: %w", err)
	}
	receipt.Rows = &seen.Rows
	return nil
}

// awaitHeartbeat reports false at once for a feed that has never sent one, unless one is due.
func (r *Role) awaitHeartbeat(ctx context.Context, store string, wait time.Duration, due bool) (bool, error) {
	now := schemas.TimeOf(time.Now())
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		passed, err := r.view.Heartbeat(store)
		if err != nil || passed >= now || (passed == 0 && !due) {
			return passed >= now, err
		}
		if pause.For(ctx, barrierPoll) != nil {
			silent := errors.New("no heartbeat has said that the store's feed has caught up")
			if s := r.auditor.stores[store]; s != nil && s.ready() != nil {
				return false, fmt.Errorf("%w: %w", silent, s.ready())
			}
			return false, silent
		}
	}
}

// rearm scans under the lease again. Until a key has been seen under it, a read
// or a row that differs proves nothing, and would be adopted. It outlives its caller.
func (r *Role) rearm(m *Maintenance, receipt *MaintenanceReceipt) {
	if r.auditor.feedOf(m.Store) == nil {
		return
	}
	const unarmed = "the table was not scanned after the end, so until its next scan only its stream can show tampering"
	if m.Force {
		receipt.Warning = unarmed
	} else if _, err := r.auditor.scan(r.life, m.Store, r.limits.settleWait); err != nil {
		receipt.Warning = unarmed + ": " + err.Error()
	}
}

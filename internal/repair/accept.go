package repair

import (
	"context"
	"log/slog"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// decideAccept is for accepting in bulk, where nobody has looked at each key.
func (b *batch) decideAccept(j *job) need {
	s := &j.standing
	restored, present := j.Order.RestoredTo != 0, !s.Shown.Hash.IsZero()
	switch {
	case j.unread != nil && !hopeless(j.unread):
		j.retry(j.unread.Error())
	case s.Unsure != "":
		j.retry(s.Unsure)
	case restored && present && (s.Shown.Forgotten || s.Shown.Distrusted):
		// The restore took back a forget or the removal after a distrust, so that is done again.
		return b.decideRepair(j)
	case present && s.Shown.Forgotten:
		j.refuse("it had been forgotten: repair removes it")
	case present && (s.Shown.Distrusted || (s.Expected.Distrusted && !restored)):
		j.refuse("it is distrusted: trust its source again, or accept this key by itself")
	case restored && !s.Shown.HeldThen:
		j.refuse("the ledger did not hold this at that time")
	case restored && present && s.Shown.Bad:
		j.refuse("the ledger held this at that time, but it has since been found bad")
	case !restored && slices.ContainsFunc(s.Findings, func(f model.OpenFinding) bool { return f.Withhold && !j.owns(f) }):
		j.refuse("another incident withholds it too")
	default:
		j.plan(incident.OpAccept, ledgerOnly, "")
	}
	return needsNothing
}

// accept sends resolves that count only if no finding has opened since the look.
func (b *batch) accept(ctx context.Context, jobs []*job) {
	var resolves []*schemas.Event
	for _, j := range jobs {
		e := &schemas.Event{Type: schemas.TypeResolve, Store: j.Store, Key: j.Key, Action: "accept"}
		for _, f := range j.standing.Findings {
			e.Findings = append(e.Findings, f.ID)
		}
		resolves = append(resolves, e)
	}
	err := b.recheck(ctx, resolves, jobs)
	var accepted []vault.Seen
	for i, j := range jobs {
		switch {
		case err != nil:
			j.stall(err)
		case j.stands(&j.standing):
			j.retry("the key changed while it was being accepted")
		default:
			j.end(incident.OpAccept, incident.Done, "")
			accepted = append(accepted, vault.Seen{Event: resolves[i]})
		}
	}
	if v := b.store.vault; v != nil && len(accepted) > 0 {
		if err := v.Observe(ctx, accepted...); err != nil {
			slog.Warn("the vault was not told of accepted values, and may let them go", "store", b.store.name, "error", err)
		}
	}
}

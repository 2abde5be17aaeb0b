package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
)

type value = vault.Value

// restore is R4: it finds content that hashes to what the ledger expects.
func (b *batch) restore(ctx context.Context, jobs []*job) {
	var lacking []*job
	var places []model.Place
	faults := map[*job]error{}
	for _, j := range jobs {
		v, err := b.store.fromVault(j.Key, j.standing.Expected.Hash)
		if err == nil {
			j.planRestore(v, "from the vault")
			continue
		}
		if !errors.Is(err, vault.ErrNotFound) {
			faults[j] = err
		}
		lacking, places = append(lacking, j), append(places, j.standing.Copies...)
	}
	// The hash vouches for a copy, so the detector need not be asked about it.
	sights := b.survey(ctx, places)
	for _, j := range lacking {
		if sights.cover(j.standing.Copies) {
			b.restoreFromCopy(j, sights, faults[j])
		}
	}
}

func (b *batch) restoreFromCopy(j *job, sights survey, fault error) {
	want := j.standing.Expected.Hash
	for _, place := range j.standing.Copies {
		switch seen := sights[place]; {
		case seen.unread == nil && seen.held.Hash == want && seen.held.Value != nil:
			j.planRestore(value{Hash: want, Value: seen.held.Value}, fmt.Sprintf("from its copy %q of %q", place.Key, place.Store))
			return
		case seen.unread != nil && !hopeless(seen.unread):
			fault = seen.unread
		}
	}
	if fault != nil {
		j.retry("a copy may exist, but: " + fault.Error())
	} else {
		b.lacksCopy(j)
	}
}

func (j *job) planRestore(v value, reason string) {
	if j.held.Hash.IsZero() {
		reason += "; it is missing, and may have been erased on request"
	}
	j.planWrite(incident.OpRestore, v, reason).change.ExpiresAt = j.standing.ExpiresAt
}

func (b *batch) lacksCopy(j *job) {
	why := "there is no vault, and no other store has a copy of what the ledger expects"
	if b.store.vault != nil {
		why = "neither the vault nor another store has a good copy of what the ledger expects"
	}
	switch {
	case !j.revokes():
		j.escalate(why + ": it stays withheld until its writer writes it again, or it is accepted or erased")
	case j.approved(incident.OpRemove, "it was forgotten or is distrusted, and "+why):
		j.planRemoval(incident.OpRemove, "it was forgotten or is distrusted, and "+why)
	}
}

func (j *job) partChanged() bool {
	return j.Has(func(f incident.Finding) bool { return f.Reason == model.ReasonPartChanged })
}

// restoreParts writes the content, which is right, again. That puts back the
// vectors that were kept with it, or else has the callback rebuild them.
func (b *batch) restoreParts(j *job) {
	v, err := b.store.fromVault(j.Key, j.held.Hash)
	reason := "its vectors, from the vault"
	switch {
	case err != nil && !b.store.hasCode():
		j.escalate("its vectors were changed, the vault does not have them, and there is no callback to rebuild them: have its writer write it again")
		return
	case err != nil || j.Work.Acts > 0:
		v, reason = value{Hash: j.held.Hash, Value: j.held.Value}, "its vectors, by the callback"
	}
	// An undo must not ledger the planted vectors.
	j.planWrite(incident.OpRestore, v, reason).Stray = true
}

package repair

import (
	"errors"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// weighUndo says why a deed could not be undone, if so. Otherwise its evidence is worth keeping.
func (b *batch) weighUndo(j *job) (keep bool) {
	d, shown := j.deed, j.standing.Shown
	switch {
	case d.Final != "", d.Op == incident.OpSetAside, d.Op == incident.OpPutBack, d.Op == incident.OpUndo, d.does == ledgerOnly:
	case d.purge, !d.Before.IsZero() && shown.Hash == d.Before && shown.Forgotten:
		d.Final = "forgotten content is never kept"
	case d.Before.IsZero():
	case b.store.vault == nil:
		d.Final = "there is no vault to keep what was there"
	default:
		return true
	}
	return false
}

// decideUndo puts back what a change replaced, unless anything has happened to
// the key since. It releases nothing: what was withheld is withheld again.
func (b *batch) decideUndo(j *job) {
	c, s := j.Changed, &j.standing
	switch {
	case j.unread != nil:
		j.fail(j.unread)
	case s.Unsure != "":
		j.retry(s.Unsure)
	case j.held.Aside && b.store.mover != nil:
		b.undoMove(j)
	case c == nil:
		j.refuse("nothing was changed")
	case c.Final != "":
		j.refuse("it cannot be undone: " + c.Final)
	case j.held.Hash != c.After || s.Expected.Hash != c.After:
		j.refuse("the key has changed since the repair")
	case c.Before.IsZero():
		j.plan(incident.OpUndo, remove, "it is missing again").intent.Op = schemas.OpPutBack
	default:
		b.undoFromEvidence(j, c)
	}
}

func (b *batch) undoMove(j *job) {
	switch shown := j.standing.Shown; {
	case shown.Hash != j.held.Hash:
		j.refuse("the side table no longer holds what was moved")
	case shown.Forgotten:
		j.refuse("forgotten content is never brought back")
	default:
		j.planPutBack("from the side table")
	}
}

func (b *batch) undoFromEvidence(j *job, c *incident.Change) {
	found, err := b.store.evidence(j.Key, c.WriteID)
	switch {
	case errors.Is(err, vault.ErrNotFound), err == nil && j.standing.Expected.Forgotten:
		j.refuse("the vault no longer has what was there: the key has been forgotten, or the retention has passed")
	case err != nil:
		j.retry(err.Error())
	default:
		d := j.planWrite(incident.OpUndo, found, "what the "+c.Op+" replaced is back")
		if d.change.Exact, d.intent.Claim = true, c.Claim; c.Stray {
			// Ledgered as a write, planted content would become what is expected.
			d.intent.Op = schemas.OpPutBack
		}
	}
}

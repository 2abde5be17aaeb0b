package repair

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// prepare gives each deed an id of its own, so that one reconciler's abort can
// never take back another's write, and is the second half of R2: it keeps the evidence.
func (b *batch) prepare(jobs []*job) error {
	var evidence []vault.Evidence
	var values []value
	var purged []string
	for _, j := range jobs {
		d := j.deed
		d.WriteID = "repair-" + rand.Text()
		if d.change.ID = d.WriteID; j.Order != nil {
			d.Request, d.Actor = j.Order.Request, j.Order.Actor
		}
		if b.weighUndo(j) {
			found := value{Store: j.Store, Key: j.Key, Hash: j.plain, Value: j.held.Value, Rest: j.held.Rest}
			evidence = append(evidence, vault.Evidence{Name: d.WriteID, Value: found})
		}
		if d.purge {
			purged = append(purged, j.Key)
		}
		if d.intent.Op == schemas.OpWrite && d.Op != incident.OpRestore && d.does == write {
			values = append(values, value{Store: j.Store, Key: j.Key, Hash: b.store.plainHash(d.After, d.change.Value), Value: d.change.Value, Rest: d.change.Rest})
		}
	}
	var err error
	// A store that is kept out of the vault may once have been in it.
	if b.vault != nil && len(purged) > 0 {
		_, err = b.vault.Erase(b.store.name, purged...)
	}
	if v := b.store.vault; v != nil && err == nil {
		err = errors.Join(v.Keep(evidence...), v.Put(values...))
	}
	if err != nil {
		return fmt.Errorf("the vault cannot be written: %w", err)
	}
	return nil
}

// claim journals that the deeds begin, and returns the jobs that the book has
// given to this reconciler. The others have moved on, and are left alone.
func (b *batch) claim(ctx context.Context, jobs []*job) (won []*job, _ error) {
	for _, j := range jobs {
		j.end(j.deed.Op, incident.Began, "").Change = &j.deed.Change
	}
	if err := b.record(ctx, jobs); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		item, err := b.book.Item(j.Incident, j.Target)
		if err != nil {
			return nil, err
		}
		if j.step = nil; item != nil && item.Work.Begun != nil && item.Work.Begun.WriteID == j.deed.WriteID {
			j.Work.Begun, won = &j.deed.Change, append(won, j)
		}
	}
	return won, nil
}

// takeOver ends a change that was begun and never ended, by what the store shows.
func (b *batch) takeOver(j *job) {
	c := j.Work.Begun
	j.deed = &deed{Change: *c, reason: "its outcome was lost, and the store shows that it was made", purge: c.Op == incident.OpErase}
	switch {
	case j.unread != nil && !hopeless(j.unread):
		// It stays begun, since only the store can tell.
		j.retry(j.unread.Error())
		j.step.Unknown = j.step.Outcome == incident.Deferred
	case j.unread == nil && c.Op != incident.OpReindex && j.shows(c):
		j.stale = b.store.captured && b.store.hasCode() && (c.Op == incident.OpRederive || c.Op == incident.OpRestore)
		b.resumed = append(b.resumed, j)
	case j.Work.Tries >= maxTries:
		j.retry(j.Last.Reason)
	default:
		// The write may yet land, so its intent is left to lapse, and the next attempt has its own.
		j.wait("the last attempt did not reach the store", 0).Failed = true
	}
}

// shows reports whether the store is as the change would have left it.
func (s *sight) shows(c *incident.Change) bool {
	if c.Op == incident.OpSetAside {
		return s.held.Aside && s.held.Hash == c.Before
	}
	return s.unread == nil && !s.held.Aside && s.held.Hash == c.After
}

func without(jobs []*job, drop func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(jobs), drop)
}

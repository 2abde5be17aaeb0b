package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// partKeys keeps a part of an erase within a record, however long its keys.
const partKeys = 100

func (b *batch) decideErase(j *job) need {
	switch {
	case j.unread != nil && !hopeless(j.unread):
		j.retry(j.unread.Error())
	case j.standing.IndexOf != "" && j.Erase == incident.EraseDescendant:
		record := incident.Target{Store: j.standing.IndexOf, Key: j.Key}
		if item, _ := b.book.Item(j.Incident, record); item != nil && item.Blocks() {
			j.waitFor(record)
		} else {
			j.planReindex("from its log")
		}
	case j.Erase == incident.EraseKey:
		j.planErase("")
	case j.standing.Unsure != "":
		j.retry(j.standing.Unsure)
	case j.unread != nil, j.held.Hash.IsZero():
		j.planErase("it cannot be rebuilt")
	default:
		return needsParents
	}
	return needsNothing
}

func (j *job) planErase(why string) {
	reason := "the forget is ledgered, the vault and the side table are purged, and a read finds it absent"
	if why != "" {
		reason = why + ", so " + reason
	}
	d := j.planRemoval(incident.OpErase, reason)
	d.purge, d.Final, d.intent.Reason = true, "an erase is final", model.ReasonErase
	deleted := slices.ContainsFunc(j.standing.Findings, func(f model.OpenFinding) bool {
		return f.Kind == model.Divergence.Name && f.Names && f.Content == schemas.Hash{}
	})
	if j.unread != nil && !deleted {
		// Nobody has seen it go, so the forget must stay unacknowledged.
		d.does = forbidden
	}
}

// expand adds to an erase each key under its prefix that the store, the side
// table, the vault or the book knows of.
func (b *batch) expand(ctx context.Context, j *job) error {
	if j.Order == nil {
		j.end(incident.OpErase, incident.Done, "every key with this prefix")
		return nil
	}
	var fatal error
	add := func(keys []string) error {
		for part := range slices.Chunk(keys, partKeys) {
			if fatal == nil {
				fatal = b.journal(ctx, incident.Record{Request: &incident.Request{
					ID: j.Order.Request, Op: incident.AskErase, Incident: j.Incident, Store: j.Store, Keys: part,
				}})
			}
		}
		return fatal
	}
	err := b.listKept(ctx, j.Key, add)
	if err == nil {
		err = b.store.items.Scan(ctx, j.Key, func(page []connector.Item) error {
			keys := make([]string, len(page))
			for i, item := range page {
				keys[i] = item.Key
			}
			return add(keys)
		})
	}
	switch {
	case fatal != nil:
		return fatal
	case err != nil:
		j.fail(fmt.Errorf("the keys with this prefix cannot all be listed: %w", err))
	default:
		j.end(incident.OpErase, incident.Done, "every key with this prefix is listed in this receipt")
	}
	return nil
}

func (b *batch) listKept(ctx context.Context, prefix string, add func([]string) error) (err error) {
	s := b.store
	for after := ""; err == nil; {
		var keys []string
		if keys, err = b.book.Troubled(s.name, prefix, after, incident.MaxRecordItems); len(keys) == 0 {
			break
		}
		after, err = keys[len(keys)-1], add(keys)
	}
	if b.vault != nil {
		err = errors.Join(err, b.vault.Keys(s.name, prefix, add))
	}
	if s.mover != nil {
		err = errors.Join(err, s.mover.Asides(ctx, prefix, add))
	}
	return err
}

package detect

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file lists the other keys that a standing names.

const (
	// maxParentBytes and maxCopyBytes limit their JSON, so that an answer fits in a record.
	maxParentBytes = 640 << 10
	maxCopyBytes   = 64 << 10
	// maxCopies limits the copies named, and childrenSearched the children among which they are sought.
	maxCopies        = 16
	childrenSearched = 256
)

// fitting returns as much of a list as has room.
func fitting[T any](list []T, room int) []T {
	for i := range list {
		if room -= len(marshal(list[i])) + 1; room < 0 {
			return list[:i]
		}
	}
	return list
}

// parents has one item for each key that the entry, which is holder's, was made from.
func (k *key) parents(holder *key, entry *ledger.Write) (list []model.StandingParent) {
	own, n := model.Place{Store: k.report.Store, Key: k.report.Key}, holder.Provenance.Node(entry.Content)
	if holder != k {
		own.Store = holder.report.Store
		return []model.StandingParent{{Place: own, Hash: entry.Content.Hash(), Bad: n != nil && n.Bad()}}
	}
	at := map[model.Place]int{}
	add := func(p model.StandingParent) {
		if i, listed := at[p.Place]; !listed {
			at[p.Place], list = len(list), append(list, p)
		} else if p.Bad && !list[i].Bad {
			list[i] = p
		}
	}
	if n != nil {
		for _, p := range n.Parents() {
			add(p)
		}
		// A parent that held nothing when it was cited has no edge.
		for _, p := range entry.Meta.Parents {
			if place := (model.Place{Store: p.Store, Key: p.Key}); place != own && !n.Cites(place) {
				add(model.StandingParent{Place: place})
			}
		}
	}
	for _, store := range k.store.Settings.DerivedFrom {
		add(model.StandingParent{Place: model.Place{Store: store, Key: own.Key}})
	}
	return list
}

// copies returns the keys that may hold c too, the likeliest first.
func (k *key) copies(c model.Content) (list []model.Place) {
	if !c.Present() {
		return nil
	}
	add := func(store, name string) {
		place := model.Place{Store: store, Key: name}
		if store != "" && (store != k.report.Store || name != k.report.Key) && len(list) < maxCopies && !slices.Contains(list, place) {
			list = append(list, place)
		}
	}
	related := slices.Concat(k.p.relatives(k.store), k.store.Settings.DerivedFrom, []string{k.store.Settings.IndexOf})
	for _, index := range k.store.Indexes {
		related = append(related, index.Store)
	}
	for _, store := range related {
		if state := k.p.keys.get(rowID(keyRow, store, k.report.Key)); state != nil && state.Provenance.Node(c) != nil {
			add(store, k.report.Key)
		}
	}
	for _, r := range k.kin(c) {
		if r.Content == c {
			add(r.Store, r.Key)
		}
	}
	for _, store := range related {
		add(store, k.report.Key)
	}
	return list
}

// kin returns the parents and children of the entry c.
func (k *key) kin(c model.Content) (refs []model.Ref) {
	n := k.Provenance.Node(c)
	if n == nil {
		return nil
	}
	for _, e := range n.Edges {
		refs = append(refs, e.Parent)
	}
	if refs = append(refs, n.Children...); n.Prolific {
		prefix, limit := children(k.ref(c)), len(refs)+childrenSearched
		k.p.storage.Scan([]byte(prefix), after(prefix), func(id, _ []byte) bool {
			refs = append(refs, splitContentID(string(id[len(prefix):])))
			return len(refs) < limit
		})
	}
	return refs
}

package incident

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Lane is one of a store's queues. An item is in at most one, and in LanePreview besides.
type Lane byte

// The lanes.
const (
	// LaneNew is untouched, and LaneAuto has been looked at or set aside. Both
	// are ordered by their findings' time, and wait for repair mode.
	LaneNew  Lane = 'n'
	LaneAuto Lane = 'a'
	// LaneDue is work that goes on in any mode, by when it is due.
	LaneDue     Lane = 'd'
	LanePreview Lane = 'p'
)

// maxCycle limits the cycles of lineage that are noticed. In a longer one the items wait for a person.
const maxCycle = 64

// Work is the reconciler's bookkeeping for an item.
type Work struct {
	// Turn goes up whenever what was decided of the item may no longer hold.
	Turn int64        `json:"turn,omitempty"`
	Lane Lane         `json:"lane,omitempty"`
	Due  schemas.Time `json:"due,omitempty"`
	// Found is when its latest finding opened, and Filed the record that said so.
	Found schemas.Time `json:"found,omitempty"`
	Filed int64        `json:"filed,omitempty"`
	// Tries counts the failures, and Acts the repairs, that have not ended it.
	Tries int `json:"tries,omitempty"`
	Acts  int `json:"acts,omitempty"`
	// Begun is a change that may be under way.
	Begun *Change `json:"begun,omitempty"`
	// Parent is what it waits for. Circular are parents that wait for it, and so are left out.
	Parent   *Target  `json:"parent,omitempty"`
	Circular []Target `json:"circular,omitempty"`
	// Preview is the request that it is to be previewed for.
	Preview string `json:"preview,omitempty"`
	// Ending is its state once its findings close, if the reconciler has acted.
	Ending string `json:"ending,omitempty"`
	Undone bool   `json:"undone,omitempty"`
}

// Queued returns the first items of a lane, up to those due at a time.
func (b *Book) Queued(store string, lane Lane, by schemas.Time, limit int) (items []*Item, err error) {
	from := laneKey(store, lane, 0)
	err = b.read(func() { items = b.indexed(from, laneKey(store, lane, by+1), len(from), limit) })
	return items, err
}

// indexed returns the items of the index rows in a range, whose keys have an item's after skip bytes.
func (b *Book) indexed(from, to []byte, skip, limit int) (items []*Item) {
	b.store.Scan(from, to, func(key, _ []byte) bool {
		if item := new(Item); b.get(key[skip:], item) {
			items = append(items, item)
		}
		return len(items) < limit
	})
	return items
}

// rows returns the index rows that an item has.
func (i *Item) rows() (keys []string) {
	id := string(itemKey(i.Incident, i.Target))
	if i.Work.Lane != 0 {
		keys = append(keys, string(laneKey(i.Store, i.Work.Lane, i.Work.Due))+id)
	}
	if i.Work.Preview != "" {
		keys = append(keys, string(laneKey(i.Store, LanePreview, 0))+id)
	}
	if i.Work.Parent != nil {
		keys = append(keys, string(waitersKey(*i.Work.Parent))+id)
	}
	return keys
}

// place puts an item in a state, and in a lane unless that is zero.
func (i *Item) place(state string, lane Lane, due schemas.Time) {
	i.State, i.Work.Lane, i.Work.Due, i.Work.Parent = state, lane, due, nil
}

// await has an item wait for its parent, unless that could never end.
func (f *fold) await(i *Item, parent Target, retry schemas.Time) {
	if f.leadsTo(i, parent) {
		i.Work.Circular = append(i.Work.Circular, parent)
		i.place(StateQueued, LaneDue, f.now)
		return
	}
	// It is woken when the parent moves on. Retry is for one that the book does not know to be in trouble.
	if i.place(StateWaiting, LaneDue, retry); f.blocker(i, parent) != nil {
		i.Work.Lane = 0
	}
	i.Work.Parent = &parent
}

// blocker returns an unfinished item of a parent that has yet to change.
func (f *fold) blocker(i *Item, parent Target) *Item {
	items := f.open(parent)
	if i.Erase != "" {
		items = []*Item{f.item(i.Incident, parent)}
	}
	if n := slices.IndexFunc(items, func(p *Item) bool { return p != nil && p.Blocks() }); n >= 0 {
		return items[n]
	}
	return nil
}

// Blocks reports whether the item's children must wait for it. They need not
// for one that can only be removed, nor for a finding that withholds nothing.
func (i *Item) Blocks() bool {
	switch {
	case i.over(), i.Plan == OpReview, i.Plan == OpReread:
		return false
	case i.Erase != "":
		return i.Order != nil
	case i.State == StateAsking || i.State == StateEscalated:
		return !i.OnlyStale() && (i.State == StateEscalated || i.Last == nil || i.Last.Op != OpRemove)
	default:
		return true
	}
}

// OnlyStale reports whether nothing is wrong with the item but that its parents have changed.
func (i *Item) OnlyStale() bool {
	return !i.Has(func(f Finding) bool { return f.Kind != model.StaleDerived.Name })
}

// Strays reports whether the store differs from the ledger, by the item's findings.
func (i *Item) Strays() bool {
	return i.Has(func(f Finding) bool { return f.Kind == model.Divergence.Name || f.Kind == model.ForgetFailed.Name })
}

func (f *fold) leadsTo(i *Item, parent Target) bool {
	for range maxCycle {
		p := f.blocker(i, parent)
		if p == nil || p.Work.Parent == nil {
			return false
		}
		if parent = *p.Work.Parent; parent == i.Target {
			return true
		}
	}
	return false
}

// wake queues the items that wait for a parent.
func (f *fold) wake(parent Target) {
	prefix := waitersKey(parent)
	for {
		waiters := f.indexed(prefix, past(prefix), len(prefix), MaxRecordItems)
		for _, i := range waiters {
			f.edit(i, func() { i.place(StateQueued, LaneDue, f.now) })
		}
		if len(waiters) < MaxRecordItems {
			return
		}
	}
}

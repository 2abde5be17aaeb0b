package vault

import (
	"context"
	"slices"

	"github.com/memvigil/memvigil/internal/pgstore/rest"
	"github.com/memvigil/memvigil/schemas"
)

// show takes what a feed shows. A zero hash is a delete.
func (r *record) show(e Seen, f *facts) {
	defer r.showVectors(e, f)()
	if e.Op == schemas.OpParts {
		return
	}
	first := !r.Fed
	r.Fed = true
	// A scan may be older than the stream beside it, and a compaction's copy is no news.
	news := e.Type != schemas.TypeRow && !e.Copy
	if news {
		r.displace(e)
	}
	if e.Hash.IsZero() {
		r.Shown = schemas.Hash{}
		r.end(func(w write) bool { return w.Expires != 0 && w.Expires <= r.timeOf(e.Event) })
		r.adopt(e, f)
		return
	}
	r.confirm(e, news)
	if r.Erasure != nil && !r.names(e.Hash) && r.value(e.Hash) == nil {
		if r.Shown = (schemas.Hash{}); r.timeOf(e.Event) < r.Erasure.At {
			r.Erasure.bar(e.Hash) // The feed lags, and the key held this before it was forgotten.
		}
		return
	}
	r.Shown = e.Hash
	if h := r.hold(e.Hash, e.Value); h != nil && e.Rest != nil && (h.Rest == nil || h.Read == 0 && !h.Displaced) {
		h.Rest = e.Rest
	}
	if first && (!news || !f.Scanned) && !r.names(e.Hash) {
		r.Enrolled = e.Hash
	}
	r.adopt(e, f)
}

func (r *record) displace(e Seen) {
	for i := range r.Values {
		if h := &r.Values[i]; h.Hash == r.Shown && h.Hash != e.Hash || h.Hash == e.Hash && e.Reborn {
			h.Displaced = true
		}
	}
}

// confirm finds the write that the content is of. One that named none takes it, as in the ledger.
func (r *record) confirm(e Seen, news bool) {
	i := slices.IndexFunc(r.Writes, func(w write) bool { return w.Hash == e.Hash && !w.Seen && w.State != fenced })
	fresh := r.Erasure == nil || news && r.timeOf(e.Event) >= r.Erasure.At && !r.erased(e.Hash)
	if i < 0 && e.Hash != r.Shown && !r.names(e.Hash) && fresh {
		i = slices.IndexFunc(r.Writes, func(w write) bool { return w.Hash.IsZero() && w.State != fenced })
	}
	if i < 0 {
		return
	}
	w := &r.Writes[i]
	if w.Hash, w.Seen = e.Hash, true; w.State == open {
		w.State = shown
	}
	// What an agent wrote again is a new row, whose Rest is yet to be read.
	if h := r.value(e.Hash); h != nil && news && !w.Repair && r.timeOf(e.Event) <= w.Arrived.Add(flight) && w.Arrived > h.Read {
		h.Displaced = false
	}
}

// adopt follows the ledger where no lease guards a key. It gives nothing up
// unless the key is delegated, since a lease may be older than the vault.
func (r *record) adopt(e Seen, f *facts) {
	at := r.timeOf(e.Event)
	switch right := f.governing(e.Key, at); {
	case right == nil, right.Delegated && e.Type == schemas.TypeRow:
		r.accept()
	case right.Delegated:
		r.accept()
		r.Enrolled = schemas.Hash{}
		r.end(func(w write) bool { return w.Ended != 0 && w.Arrived.Add(flight) < at })
	}
}

// accept names what the store last showed. The detector may refuse it, so the writes stay.
func (r *record) accept() { r.Adopted, r.AdoptedAt = r.Shown, r.Steps }

// Capture is a row's Rest, with its dependents, as read from the store at a time.
type Capture struct {
	Key  string
	Hash schemas.Hash
	Rest []byte
	At   schemas.Time
	// Vectors are rows by part. Expiry is a column of Rest whose change alone is not worth a write.
	Vectors map[schemas.Part][]byte
	Expiry  string
}

// Attach adds each Rest to the value of that hash, if it is held. One that was
// read before is replaced only if settled: the feed has delivered all up to
// the captures, and so has told of any row that was deleted and put back.
// Otherwise those captures are returned, to be offered again then.
func (v *Vault) Attach(ctx context.Context, store string, settled bool, captures ...Capture) ([]Capture, error) {
	var later []Capture
	edits := make([]edit, len(captures))
	for i, c := range captures {
		edits[i] = edit{store: store, key: c.Key, apply: func(r *record, f *facts) {
			h := r.value(c.Hash)
			if h != nil {
				h.Vectors.attach(c.Vectors)
			}
			switch {
			case h == nil:
			case h.Read == 0:
				h.Rest, h.Read = c.Rest, c.At
			case h.Displaced || h.Read > c.At || rest.SameBut(h.Rest, c.Rest, c.Expiry) || h.Read <= f.Wiped && !r.rewritten(h, f.Wiped):
			case settled:
				h.Rest, h.Read = c.Rest, c.At
			default:
				later = append(later, c)
			}
		}}
	}
	if err := v.update(ctx, edits); err != nil {
		return nil, err
	}
	return later, nil
}

// rewritten reports whether an agent has written h since a time.
func (r *record) rewritten(h *held, since schemas.Time) bool {
	return slices.ContainsFunc(r.Writes, func(w write) bool { return w.Hash == h.Hash && w.Seen && !w.Repair && w.Arrived > since })
}

// Unread lists the keys whose present value has had no Rest attached.
func (v *Vault) Unread(ctx context.Context, store string, page func([]string) error) error {
	return v.list(ctx, store, page, func(r *record) bool {
		h := r.value(r.Shown)
		return h != nil && h.Read == 0
	})
}

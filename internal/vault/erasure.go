package vault

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// erasure is what stays of a forgotten key, for good, to keep its content out.
type erasure struct {
	At     schemas.Time   `cbor:"1,keyasint"`
	Hashes []schemas.Hash `cbor:"2,keyasint,omitempty"`
	// Forgets are the newest, by which a resend is known. One of the older ones
	// is known by its time, which is at most Horizon.
	Forgets []forget     `cbor:"3,keyasint,omitempty"`
	Horizon schemas.Time `cbor:"4,keyasint,omitempty"`
}

type forget struct {
	ID uint64       `cbor:"1,keyasint"`
	At schemas.Time `cbor:"2,keyasint"`
}

// forget erases all, whatever its time, unless it has been here before: the
// ledger too goes by the order of arrival.
func (r *record) forget(e *schemas.Event) {
	this := forget{idOf(e), r.timeOf(e)}
	same := func(f forget) bool { return f.ID == this.ID }
	if x := r.Erasure; x != nil && (this.At <= x.Horizon || slices.ContainsFunc(x.Forgets, same)) {
		return
	}
	r.erase(this.At)
	x := r.Erasure
	if x.Forgets = append(x.Forgets, this); len(x.Forgets) > maxForgets {
		x.Horizon, x.Forgets = max(x.Horizon, x.Forgets[0].At), x.Forgets[1:]
	}
}

func (r *record) erase(at schemas.Time) (erased int) {
	if r.Erasure == nil {
		r.Erasure = new(erasure)
	}
	x := r.Erasure
	x.At = max(x.At, at)
	for _, e := range r.Evidence {
		x.bar(e.Hash)
	}
	for _, h := range r.Values {
		x.bar(h.Hash)
	}
	for _, w := range r.Writes {
		x.bar(w.Hash)
	}
	x.bar(r.Enrolled, r.Adopted, r.Shown)
	erased = len(r.Values) + len(r.Evidence)
	r.end(func(write) bool { return true })
	*r = record{Past: r.Past, Steps: r.Steps, Fed: r.Fed, Erasure: x, Facts: r.Facts, now: r.now, sealedBy: r.sealedBy, size: r.size}
	return erased
}

func (x *erasure) bar(hashes ...schemas.Hash) {
	for _, hash := range hashes {
		if !hash.IsZero() && !slices.Contains(x.Hashes, hash) {
			x.Hashes = last(append(x.Hashes, hash), maxErased)
		}
	}
}

// erased reports whether content was erased, and no intent has named it since.
func (r *record) erased(hash schemas.Hash) bool {
	return r.Erasure != nil && slices.Contains(r.Erasure.Hashes, hash) && !r.names(hash) && r.value(hash) == nil
}

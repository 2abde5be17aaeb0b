package vault

import (
	"cmp"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// Limits for each key. docs/operating/vault.md states them. Each kind has a limit of its
// own, so that a flood of one kind pushes out nothing of another.
const (
	// Values that nothing names any more: those that the ledger once expected, and the others.
	maxReplaced   = 8
	maxStrangers  = 4
	maxSpareBytes = 8 << 20

	maxEvidence      = 16
	maxEvidenceBytes = 64 << 20

	maxPast    = 128
	maxForgets = 16
	maxErased  = 128
)

var maxWrites = map[state]int{open: 16, shown: 8, acked: 8, fenced: 4}

// prune applies retention and the limits, which spare every value that is named.
func (r *record) prune(retention time.Duration) {
	horizon := r.now.Add(-retention)
	r.pruneWrites(horizon)
	for i := range r.Values {
		h := &r.Values[i]
		h.Ledgered = h.Ledgered || r.expects(h.Hash)
		if r.names(h.Hash) || h.Hash == r.Enrolled || h.Hash == r.Adopted || h.Hash == r.Shown {
			h.Replaced = 0
		} else if h.Replaced == 0 {
			h.Replaced = r.now
		}
	}
	r.pruneValues(horizon)
	r.pruneEvidence(horizon)
	if len(r.Values)+len(r.Evidence) == 0 {
		r.Store, r.Key, r.Vectors = "", "", nil
	}
}

// expects reports whether the ledger, as far as we know, expects that content.
func (r *record) expects(hash schemas.Hash) bool {
	confirmed := func(w write) bool { return w.Hash == hash && (w.State == acked || w.State == shown) }
	return hash == r.Enrolled || hash == r.Adopted || slices.ContainsFunc(r.Writes, confirmed)
}

func (r *record) pruneWrites(horizon schemas.Time) {
	if slices.ContainsFunc(r.Writes, r.firm) {
		r.Enrolled = schemas.Hash{}
	}
	if slices.ContainsFunc(r.Writes, func(w write) bool { return r.firm(w) && w.Began > r.AdoptedAt }) {
		r.Adopted = schemas.Hash{}
	}
	r.end(r.replaced)
	r.end(func(w write) bool { return w.State == fenced && w.Arrived < horizon })
	over := map[state]int{}
	for _, w := range r.Writes {
		over[w.State]++
	}
	r.end(func(w write) bool {
		over[w.State]--
		return over[w.State] >= maxWrites[w.State]
	})
}

func (r *record) pruneValues(horizon schemas.Time) {
	var named, spare []held
	for _, h := range r.Values {
		if h.Replaced == 0 {
			named = append(named, h)
		} else if h.Replaced >= horizon {
			spare = append(spare, h)
		}
	}
	slices.SortStableFunc(spare, func(a, b held) int { return cmp.Compare(a.Replaced, b.Replaced) })
	ledgered := slices.DeleteFunc(slices.Clone(spare), func(h held) bool { return !h.Ledgered })
	strangers := slices.DeleteFunc(spare, func(h held) bool { return h.Ledgered })
	size := func(h held) int { return len(h.Value) + len(h.Rest) + h.Vectors.size() }
	r.Values = slices.Concat(
		within(last(ledgered, maxReplaced), maxSpareBytes, size), within(last(strangers, maxStrangers), maxSpareBytes, size), named)
}

func (r *record) pruneEvidence(horizon schemas.Time) {
	r.Evidence = slices.DeleteFunc(r.Evidence, func(e exhibit) bool { return e.Kept < horizon })
	r.Evidence = within(last(r.Evidence, maxEvidence), maxEvidenceBytes, func(e exhibit) int { return len(e.Value) + len(e.Rest) })
}

// within returns the newest of a list that fit in limit, and at least one.
func within[T any](list []T, limit int, size func(T) int) []T {
	for i, item := range slices.Backward(list) {
		if limit -= size(item); limit < 0 && i < len(list)-1 {
			return list[i+1:]
		}
	}
	return list
}

package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// maxTerms limits the past leases, and delegations, remembered for one prefix.
// A change from before them is judged as having had no lease.
const maxTerms = 16

// Grant is the leases and delegations of one prefix.
type Grant struct {
	Writer      string `cbor:"1,keyasint,omitempty"`
	Token       int64  `cbor:"2,keyasint,omitempty"`
	Leases      terms  `cbor:"3,keyasint,omitempty"`
	Delegations terms  `cbor:"4,keyasint,omitempty"`
}

// term is the time from From up to Until, where zero is for ever.
type term struct {
	_           struct{} `cbor:",toarray"`
	From, Until instant
}

type terms []term

func (ts terms) cover(at instant) bool {
	return slices.ContainsFunc(ts, func(t term) bool { return t.From <= at && (t.Until == 0 || at < t.Until) })
}

// extend makes the present term end at until, or begins one.
func (ts terms) extend(from, until instant) terms {
	if until != 0 {
		until = max(until, from)
	}
	if n := len(ts); n > 0 && (ts[n-1].Until == 0 || ts[n-1].Until >= from) {
		ts[n-1].Until = until
		return ts
	}
	return append(ts[max(0, len(ts)+1-maxTerms):], term{From: from, Until: until})
}

// Give applies a lease or a delegation to the grant of its prefix. It takes
// effect by the clock: a writer cannot own keys in retrospect.
func (s *Store) Give(g *Grant, e *schemas.Event, now instant) {
	if i, found := slices.BinarySearch(s.PrefixLengths, len(e.Prefix)); !found {
		s.PrefixLengths = slices.Insert(s.PrefixLengths, i, len(e.Prefix))
	}
	switch {
	case e.Type == schemas.TypeDelegate:
		g.Delegations = g.Delegations.extend(now, e.Until)
	case len(g.Leases) == 0 || e.Token >= g.Token:
		g.Writer, g.Token, g.Leases = e.Writer, e.Token, g.Leases.extend(now, e.Until)
	}
}

// rule is what governs a key: a lease, a delegation or nothing.
type rule struct {
	lease     *Grant
	delegated bool
}

// grants yields the grants whose prefix the key has, longest first.
func (j *Judge) grants(yield func(*Grant) bool) {
	for _, n := range slices.Backward(j.Store.PrefixLengths) {
		if n > len(j.Report.Key) {
			continue
		}
		if g := j.Grant(j.Report.Key[:n]); g != nil && !yield(g) {
			return
		}
	}
}

func (j *Judge) governing(at instant) rule {
	for g := range j.grants {
		if g.Delegations.cover(at) {
			return rule{delegated: true}
		}
		if g.Leases.cover(at) {
			return rule{lease: g}
		}
	}
	return rule{}
}

func (j *Judge) mayWrite(writer string, token int64) bool {
	lease := j.governing(j.now()).lease
	return lease == nil || writer == schemas.WriterReconciler || (writer == lease.Writer && token >= lease.Token)
}

// leasedSince reports whether a lease has governed the key from then until now.
func (j *Judge) leasedSince(since instant) bool {
	turns := []instant{since}
	for g := range j.grants {
		for _, t := range slices.Concat(g.Leases, g.Delegations) {
			turns = append(turns, t.From, t.Until)
		}
	}
	return !slices.ContainsFunc(turns, func(at instant) bool {
		return at >= since && at <= j.now() && j.governing(at).lease == nil
	})
}

// delegatedSince reports whether a delegation of one of the key's prefixes has ended since then.
func (j *Judge) delegatedSince(since instant) bool {
	for g := range j.grants {
		if slices.ContainsFunc(g.Delegations, func(t term) bool { return t.Until > since && t.Until <= j.now() }) {
			return true
		}
	}
	return false
}

package vault

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// factsKey is no store's key, so its file can hold the store's facts.
	factsKey = ""
	// maxRights limits a store's leases and delegations. The oldest with an end goes first.
	maxRights = 4096
)

// facts are what concerns all of a store's keys.
type facts struct {
	Rights []right `cbor:"1,keyasint,omitempty"`
	// Scanned is set once a whole scan has passed through the vault.
	Scanned bool `cbor:"2,keyasint,omitempty"`
	// Wiped is when rows last may have gone without a delete for each.
	Wiped schemas.Time `cbor:"3,keyasint,omitempty"`
}

// right is a lease or a delegation.
type right struct {
	Prefix    string       `cbor:"1,keyasint,omitempty"`
	Delegated bool         `cbor:"2,keyasint,omitempty"`
	Writer    string       `cbor:"3,keyasint,omitempty"`
	Token     int64        `cbor:"4,keyasint,omitempty"`
	Since     schemas.Time `cbor:"5,keyasint,omitempty"`
	Until     schemas.Time `cbor:"6,keyasint,omitempty"`
}

func (r *record) ownFacts() *facts {
	if r.Facts == nil {
		r.Facts = new(facts)
	}
	return r.Facts
}

func (f *facts) learn(e *schemas.Event, now schemas.Time) {
	switch e.Type {
	case schemas.TypeScan:
		f.Scanned = true
	case schemas.TypeTruncate, schemas.TypeGap:
		f.Wiped = now
	case schemas.TypeLease:
		f.grant(right{Prefix: e.Prefix, Writer: e.Writer, Token: e.Token, Until: e.Until}, now)
	case schemas.TypeDelegate:
		f.grant(right{Prefix: e.Prefix, Delegated: true, Since: now, Until: e.Until}, now)
	}
}

func (f *facts) grant(next right, now schemas.Time) {
	i := slices.IndexFunc(f.Rights, func(r right) bool { return r.Prefix == next.Prefix && r.Delegated == next.Delegated })
	if i < 0 {
		if f.Rights = append(f.Rights, next); len(f.Rights) > maxRights {
			i = max(slices.IndexFunc(f.Rights, func(r right) bool { return r.Until != 0 }), 0)
			f.Rights = slices.Delete(f.Rights, i, i+1)
		}
		return
	}
	was := &f.Rights[i]
	if was.covers(now) {
		next.Since = was.Since
	}
	if next.Token >= was.Token {
		*was = next
	}
}

func (r right) covers(at schemas.Time) bool { return at >= r.Since && (r.Until == 0 || at < r.Until) }

// governing returns the right with the longest prefix, a delegation winning a tie, or nil.
func (f *facts) governing(key string, at schemas.Time) (best *right) {
	for i, r := range f.Rights {
		if !strings.HasPrefix(key, r.Prefix) || !r.covers(at) {
			continue
		}
		if best == nil || len(r.Prefix) > len(best.Prefix) || len(r.Prefix) == len(best.Prefix) && r.Delegated {
			best = &f.Rights[i]
		}
	}
	return best
}

// fences reports whether the ledger will ignore an intent.
func (f *facts) fences(e *schemas.Event, now schemas.Time) bool {
	lease := f.governing(e.Key, now)
	return lease != nil && !lease.Delegated && e.Writer != schemas.WriterReconciler && (e.Writer != lease.Writer || e.Token < lease.Token)
}

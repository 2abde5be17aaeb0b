package view

import (
	"bytes"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// node is a content with its lineage. One that had neither source nor parents
// is not recorded, and is known only by being cited or served.
type node struct {
	Ref
	id             contentID
	recorded, live bool
	writes         []schemas.EntryWrite
	parents        []schemas.Parent
}

// node returns nil for a content that is not recorded, unless ref names it.
func (r *reader) node(id contentID, ref *Ref) (n *node) {
	r.scan(id.in(spaceContent), func(_, value []byte) bool {
		e, err := schemas.DecodeAs[*schemas.Entry](value)
		if r.fail(err); err == nil {
			n = &node{Ref{e.Store, e.Key, e.Hash}, id, true, e.Live, e.Writes, e.Parents}
		}
		return false
	})
	if n == nil && ref != nil {
		n = &node{Ref: *ref, id: id}
	}
	return n
}

// from reports whether a source of n is pattern, or begins with it up to a last *.
func (n *node) from(pattern string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return slices.ContainsFunc(n.writes, func(w schemas.EntryWrite) bool {
		return slices.ContainsFunc(w.Source, func(s string) bool { return s == pattern || (wild && strings.HasPrefix(s, prefix)) })
	})
}

func (n *node) written() (at schemas.Time) {
	if len(n.writes) > 0 {
		at = n.writes[len(n.writes)-1].At
	}
	return at
}

// holdsOn returns the verdicts that withhold n's key, if that can be n.
func (r *reader) holdsOn(n *node) (verdicts []*schemas.Verdict) {
	if n.recorded && !n.live {
		return nil
	}
	r.scan(holdPrefix(n.Store, n.Key), func(_, value []byte) bool {
		e, err := decodeEntry(value)
		if r.fail(err); err != nil || string(e.store) != n.Store || string(e.key) != n.Key {
			return true
		}
		hold, err := schemas.DecodeAs[*schemas.Hold](bytes.Clone(e.record))
		if r.fail(err); err == nil && (n.live || ContentOf(&hold.Verdict) == n.Hash) {
			verdicts = append(verdicts, &hold.Verdict)
		}
		return true
	})
	return verdicts
}

package generation

import (
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file answers the reconciler's questions about the past of a log's key.

// Forgotten reports whether a tombstone that had no intent may have removed c.
// The ledger knows what the others were for.
func (l *Log) Forgotten(c content) bool {
	live := l.Current()
	if live == nil || (c.Present() && c == live.Content) {
		return false
	}
	if live.Content == model.Absent && !live.Ledgered {
		return true
	}
	buried := false
	for _, r := range slices.Backward(l.Records) {
		switch {
		case r.ValidFrom != 0:
		case r.Content == model.Absent:
			buried = buried || !r.Ledgered
		case r.Content == c:
			return buried
		}
	}
	return c.Present() && l.Forgot && (buried || l.Buried)
}

// HeldAt reports whether c was the live record's content at that time, give or take lag.
func (l *Log) HeldAt(c content, at instant, lag time.Duration) bool {
	var before *Record
	fits := func(until instant) bool {
		if until != 0 && until < at.Add(-lag) {
			return false
		}
		if before == nil {
			return c == model.Absent && !l.Forgot
		}
		return before.Content == c && before.At <= at.Add(lag)
	}
	for _, r := range l.Records {
		if r.ValidFrom == 0 {
			if r.At != 0 && fits(r.At) {
				return true
			}
			before = r
		}
	}
	return before == l.Current() && fits(0)
}

// Names returns the content that a finding of these rules is about, if it is one.
func Names(f model.Finding) (content, bool) { return contentOf(f), ours(f) }

// Stray returns what a person's word would be taken for, given the key's findings, or Unnamed.
func (x *Index) Stray(open model.Findings) (c content) {
	for _, f := range open {
		if ours(f) {
			c = contentOf(f)
		}
	}
	if x.Entry != nil && (c != model.Unnamed || x.Pending) {
		return x.Entry.Content
	}
	return c
}

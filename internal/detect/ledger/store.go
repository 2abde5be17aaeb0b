package ledger

import (
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// The reasons of a blind store (L12).
const (
	Gap          = "gap"
	FeedSilent   = "feed_silent"
	AuditOverdue = "audit_overdue"
)

// Store is what the ledger knows of a whole store.
type Store struct {
	Enrolled bool `cbor:"1,keyasint,omitempty"`
	// Scans counts the scans begun. ScanBegan is zero unless one is under way.
	Scans     uint64  `cbor:"2,keyasint,omitempty"`
	ScanBegan instant `cbor:"3,keyasint,omitempty"`
	ScanEnded instant `cbor:"4,keyasint,omitempty"`
	// Epoch counts the gaps, and ScanEpoch is what it was when the last scan began.
	Epoch     uint64  `cbor:"5,keyasint,omitempty"`
	ScanEpoch uint64  `cbor:"6,keyasint,omitempty"`
	Truncated []int64 `cbor:"7,keyasint,omitempty"`
	// Watched is the time from which the feed can be expected to show every write.
	Watched instant `cbor:"8,keyasint,omitempty"`
	// Heartbeat is the time up to which the feed has delivered everything.
	Heartbeat instant `cbor:"9,keyasint,omitempty"`
	// Heard and Audited are when feed_timeout and audit_interval began to run.
	Heard         instant `cbor:"10,keyasint,omitempty"`
	Audited       instant `cbor:"11,keyasint,omitempty"`
	PrefixLengths []int   `cbor:"12,keyasint,omitempty"`
	ScansEnded    uint64  `cbor:"13,keyasint,omitempty"`
	// CatchUp is until when agents' spools may be draining.
	CatchUp instant `cbor:"14,keyasint,omitempty"`
	// ScanName is what the last scan's sender called it.
	ScanName string `cbor:"15,keyasint,omitempty"`
}

// Abandoned reports whether a row or an end names another scan than the one under way.
func (s *Store) Abandoned(e *schemas.Event) bool {
	return e.Scan != "" && (s.ScanBegan == 0 || e.Scan != s.ScanName)
}

// Sweep is an observation of every key of a store: a truncate, or the absence
// of the keys that a scan left out.
type Sweep struct {
	At       instant `cbor:"1,keyasint,omitempty"`
	Position []int64 `cbor:"2,keyasint,omitempty"`
	Epoch    uint64  `cbor:"3,keyasint,omitempty"`
	// Scan is the scan's number, or zero for a truncate.
	Scan  uint64  `cbor:"4,keyasint,omitempty"`
	Began instant `cbor:"5,keyasint,omitempty"`
}

// Sweep applies s to a key that it covers.
func (j *Judge) Sweep(s *Sweep) {
	o := &Observation{Type: schemas.TypeRow, Content: model.Absent, At: s.At, Began: s.Began, Meta: model.Meta{Logged: j.now()}}
	if s.Scan == 0 {
		o.Type = schemas.TypeChange
		if s.Epoch == j.Store.Epoch && len(s.Position) > 0 {
			if slices.Compare(s.Position, j.Key.Feed.Position) <= 0 {
				return
			}
			j.Key.Feed.Position = s.Position
		}
	}
	j.Observe(o)
}

// Apply takes in a store-wide event, and returns the sweep that it begins, if any.
func (s *Store) Apply(e *schemas.Event, readLag time.Duration, r model.Report) *Sweep {
	now := r.Out.Now
	switch e.Type {
	case schemas.TypeHeartbeat:
		s.Heartbeat, s.Heard = max(s.Heartbeat, e.At), now
		r.Clear(model.Blind, FeedSilent, "heartbeat")
	case schemas.TypeBaseline, schemas.TypeAudit:
		s.Audited = now
		r.Clear(model.Blind, AuditOverdue, "audited")
	case schemas.TypeGap:
		s.Epoch, s.Truncated, s.Watched = s.Epoch+1, nil, now
		r.Raise(model.Blind, Gap, Gap, model.Evidence{"cause": e.Reason})
	case schemas.TypeTruncate:
		if len(e.Position) > 0 {
			if slices.Compare(e.Position, s.Truncated) <= 0 {
				return nil
			}
			s.Truncated = e.Position
		}
		return &Sweep{At: e.At, Position: e.Position, Epoch: s.Epoch}
	case schemas.TypeScan:
		return s.scan(e, readLag, r)
	}
	return nil
}

func (s *Store) scan(e *schemas.Event, readLag time.Duration, r model.Report) *Sweep {
	if e.Phase == schemas.PhaseBegin {
		s.Scans, s.ScanBegan, s.ScanEpoch, s.ScanName = s.Scans+1, e.At, s.Epoch, e.Scan
		if !s.Enrolled || r.Open.Has(model.Blind, Gap) {
			s.Watched = r.Out.Now
		}
		return nil
	}
	if s.ScanBegan == 0 || s.Abandoned(e) {
		// An end with no begin says nothing of what was left out.
		return nil
	}
	sweep := &Sweep{At: e.At, Scan: s.Scans, Began: s.ScanBegan}
	s.Enrolled, s.ScanBegan, s.ScanEnded, s.ScansEnded = true, 0, e.At, s.ScansEnded+1
	// Leases begin by the clock, which is a little past a fresh event's time. One
	// that was sent just before this scan must not seem to have come after it.
	if r.Out.Now <= e.At.Add(readLag) {
		s.ScanEnded = r.Out.Now
	}
	if s.ScanEpoch == s.Epoch {
		r.Clear(model.Blind, Gap, "scanned")
	}
	return sweep
}

// Configure starts and stops the store's watches when its settings change.
func (s *Store) Configure(before, after *model.Settings, r model.Report) {
	was := s.watches(before)
	for i, w := range s.watches(after) {
		if w.limit == 0 {
			r.Clear(model.Blind, content(w.reason), "not_watched")
		} else if was[i].limit == 0 {
			*w.since = r.Out.Now
		}
	}
}

// Wake is L12 for the watches that have run out. It returns when the next does, or zero.
func (s *Store) Wake(settings *model.Settings, r model.Report) (next instant) {
	for _, w := range s.watches(settings) {
		switch deadline := w.since.Add(w.limit); {
		case w.limit == 0 || r.Open.Has(model.Blind, content(w.reason)):
		case deadline <= r.Out.Now:
			r.Raise(model.Blind, content(w.reason), w.reason, model.Evidence{"since": w.since.String(), "limit": w.limit.String()})
		default:
			next = model.Earliest(next, deadline)
		}
	}
	return next
}

type watch struct {
	reason string
	since  *instant
	limit  time.Duration
}

func (s *Store) watches(settings *model.Settings) [2]watch {
	return [2]watch{{FeedSilent, &s.Heard, settings.FeedTimeout}, {AuditOverdue, &s.Audited, settings.AuditInterval}}
}

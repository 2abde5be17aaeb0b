package generation

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Segment is what the compactions have said of one segment of a log.
type Segment struct {
	Named   bool  `cbor:"1,keyasint,omitempty"`
	Head    int64 `cbor:"2,keyasint,omitempty"`
	Indexed int64 `cbor:"3,keyasint,omitempty"`
	// Reported says that Indexed is more than an assumption.
	Reported bool `cbor:"4,keyasint,omitempty"`
	// Since is when Indexed began to trail Head, and From the gen that it then trailed.
	Since instant `cbor:"5,keyasint,omitempty"`
	From  int64   `cbor:"6,keyasint,omitempty"`
	// Blocked is G1, and Epoch counts the blocks that have ended.
	Blocked bool   `cbor:"7,keyasint,omitempty"`
	Epoch   uint64 `cbor:"8,keyasint,omitempty"`
	// Findings are about the names of the log's indexes.
	Findings model.Findings `cbor:"9,keyasint,omitempty"`
	Timer    instant        `cbor:"10,keyasint,omitempty"`
}

// Follower is an index of a log. Number tells its declarations apart.
type Follower struct {
	_      struct{} `cbor:",toarray"`
	Store  string
	Number uint64
}

// Compact takes in a compaction, and reports whether it ends a block.
func (s *Segment) Compact(phase string, gen int64, now instant) (unblocked bool) {
	if !s.Named {
		s.Named, s.Head, s.Indexed = true, gen, max(gen, math.MinInt64+1)-1
	}
	s.Head = max(s.Head, gen)
	switch {
	case phase == schemas.PhaseDropped:
		s.Indexed, s.Reported = s.Head, true
	case phase == schemas.PhaseIndexed && (!s.Reported || gen > s.Indexed):
		s.Indexed, s.Reported = gen, true
	}
	if s.Trailing() {
		if s.Since == 0 {
			s.Since, s.From = now, s.Head
		}
		return false
	}
	if unblocked = s.Blocked; unblocked {
		s.Epoch++
	}
	s.Since, s.Blocked = 0, false
	return unblocked
}

// Trailing reports whether the index is behind the compactions at all.
func (s *Segment) Trailing() bool { return s.Indexed < s.Head }

// Judge is G1, under the settings of the log, which r names. It returns when to judge again, or zero.
func (s *Segment) Judge(log *model.Settings, indexes []Follower, observes func(index string) bool, r model.Report) (next instant) {
	if s.Trailing() {
		next = s.deadline(log)
		s.Blocked = s.Blocked || trails(s.Indexed, s.Head, log.MaxLag) || (next != 0 && next <= r.Out.Now)
	}
	for _, f := range slices.Clone(s.Findings) {
		of := r
		if of.Store = string(f.About); !s.Blocked {
			of.Clear(model.CompactionSkew, f.About, "")
		} else if !slices.ContainsFunc(indexes, func(i Follower) bool { return i.Store == of.Store }) {
			of.Clear(model.CompactionSkew, f.About, notAnIndex)
		}
	}
	if !s.Blocked {
		return next
	}
	for _, index := range indexes {
		r.Observe = observes(index.Store)
		s.raise(index, log, r)
	}
	return 0
}

func (s *Segment) deadline(log *model.Settings) instant {
	if log.CompactionCycle <= 0 || log.MaxLag > int64(math.MaxInt64/log.CompactionCycle) {
		return 0
	}
	return s.Since.Add(time.Duration(log.MaxLag) * log.CompactionCycle)
}

// raise gives the finding an id that every partition arrives at, since they
// all name it in answers and only one publishes it.
func (s *Segment) raise(index Follower, settings *model.Settings, r model.Report) {
	kind, about, log := model.CompactionSkew, content(index.Store), r.Store
	r.Store = index.Store
	if i := slices.IndexFunc(s.Findings, func(f model.Finding) bool { return f.About == about }); i >= 0 {
		r.Rehold(&s.Findings[i])
		return
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", log, index.Store, r.Segment, index.Number, s.From))
	v := r.Note(kind, "", model.Evidence{
		"log": log, "head": s.Head, "indexed": s.Indexed, "max_lag": settings.MaxLag, "trailing_since": s.Since.String(),
	})
	v.ID = hex.EncodeToString(sum[:12])
	v.Finding = v.ID
	s.Findings = append(s.Findings, model.Finding{ID: v.ID, Kind: kind.Name, About: about, Severity: kind.Severity, Withhold: true, Spared: r.Observe})
}

// Withholding returns the ids of the findings that withhold the segment in that index.
func (s *Segment) Withholding(index string) (ids []string) {
	for _, f := range s.Findings {
		if f.About == content(index) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

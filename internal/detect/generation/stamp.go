// Package generation judges an index against its log: a lagging index is stale,
// not tampered with. Comments name the rules G1 to G6 as docs/concepts/generation.md gives them.
package generation

import (
	"cmp"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

type (
	content = model.Content
	instant = model.Time
)

// Stamp is an address in a log. That of an entry or a read may lack any part.
type Stamp struct {
	Segment   string `cbor:"1,keyasint,omitempty"`
	Gen       int64  `cbor:"2,keyasint,omitempty"`
	Offset    int64  `cbor:"3,keyasint,omitempty"`
	HasGen    bool   `cbor:"4,keyasint,omitempty"`
	HasOffset bool   `cbor:"5,keyasint,omitempty"`
}

func stamp(segment string, gen, offset *int64) Stamp {
	s := Stamp{Segment: segment}
	if s.HasGen = gen != nil; s.HasGen {
		s.Gen = *gen
	}
	if s.HasOffset = offset != nil; s.HasOffset {
		s.Offset = *offset
	}
	return s
}

func stampOf(e *schemas.Event) Stamp { return stamp(e.Segment, e.Gen, e.Offset) }

// before orders two stamps of one segment.
func (s Stamp) before(other Stamp) bool {
	return cmp.Or(cmp.Compare(s.Gen, other.Gen), cmp.Compare(s.Offset, other.Offset)) < 0
}

// reach moves s, which may be zero, up to other.
func (s *Stamp) reach(other Stamp) {
	if !s.HasGen || s.before(other) {
		*s = other
	}
}

// covers reports whether other is at or below s, which may be zero.
func (s Stamp) covers(other Stamp) bool { return s.HasGen && !s.before(other) }

func (s Stamp) describe(e model.Evidence, prefix string) {
	if s.Segment != "" {
		e[prefix+"segment"] = s.Segment
	}
	if s.HasGen {
		e[prefix+"gen"] = s.Gen
	}
	if s.HasOffset {
		e[prefix+"offset"] = s.Offset
	}
}

// trails reports whether gen is more than lag below head. No two gens overflow it.
func trails(gen, head, lag int64) bool { return gen < head && uint64(head)-uint64(gen) > uint64(lag) }

package generation

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// maxAddresses limits a record's addresses. Past it the oldest copy's goes.
const maxAddresses = 8

// Record is one record of a log. A tombstone's content is Absent.
type Record struct {
	Seq     uint64  `cbor:"1,keyasint,omitempty"`
	Content content `cbor:"2,keyasint,omitempty"`
	// Addresses are where it was appended, and then copied to. A record that
	// only a scan has shown begins with a zero one.
	Addresses []Stamp `cbor:"3,keyasint,omitempty"`
	At        instant `cbor:"4,keyasint,omitempty"`
	// Meta keeps only its claim once the record is replaced. Ledgered says that it came from an intent.
	Meta     model.Meta `cbor:"5,keyasint,omitzero"`
	Ledgered bool       `cbor:"6,keyasint,omitempty"`
	// ValidFrom is zero once it has come.
	ValidFrom instant `cbor:"7,keyasint,omitempty"`
	// Target is the record that Supersedes means, once it has arrived.
	Supersedes *Stamp `cbor:"8,keyasint,omitempty"`
	Target     uint64 `cbor:"9,keyasint,omitempty"`
	Superseded bool   `cbor:"10,keyasint,omitempty"`
	// Replaced is where the log stood when another record took its place.
	Replaced *Stamp `cbor:"11,keyasint,omitempty"`
	// Expired is when that was, if a valid_from did it.
	Expired instant `cbor:"12,keyasint,omitempty"`
}

// RecordOf converts a wal_append.
func RecordOf(e *schemas.Event) *Record {
	r := &Record{Content: model.Shown(e), Addresses: []Stamp{stampOf(e)}, At: e.At, Meta: model.MetaOf(e), ValidFrom: e.ValidFrom}
	if a := e.Supersedes; a != nil {
		target := stamp(cmp.Or(a.Segment, e.Segment), a.Gen, &a.Offset)
		r.Supersedes = &target
	}
	return r
}

func (r *Record) origin() Stamp { return r.Addresses[0] }

func (r *Record) isAt(s Stamp) bool { return s.HasGen && slices.Contains(r.Addresses, s) }

// names reports whether r's Supersedes may mean the address a. Offsets start
// again in each generation, so without a gen it means none later than r's own.
func (r *Record) names(a Stamp) bool {
	s, own := r.Supersedes, r.origin()
	if a.Segment != s.Segment || a.Offset != s.Offset {
		return false
	}
	if s.HasGen {
		return a.Gen == s.Gen
	}
	return a.Segment != own.Segment || a.Gen <= own.Gen
}

// copied gives r the address of a copy that was made at that time.
func (r *Record) copied(to Stamp, at instant) {
	if r.Addresses = append(r.Addresses, to); len(r.Addresses) > maxAddresses {
		r.Addresses = slices.Delete(r.Addresses, 1, 2)
	}
	// A feed may deliver after a valid_from what was copied before it.
	if r.Replaced != nil && at <= r.Expired && to.Segment == r.Replaced.Segment {
		r.Replaced.Gen = max(r.Replaced.Gen, to.Gen)
	}
}

// lingers reports whether an index that was built at s could still hold r, though it is replaced.
func (r *Record) lingers(s Stamp) bool {
	return r.Replaced != nil && (r.Replaced.Segment != s.Segment || !s.HasGen || r.Replaced.Gen >= s.Gen)
}

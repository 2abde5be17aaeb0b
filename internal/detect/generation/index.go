package generation

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxWaiting limits the reads and replaced entries that wait for settle. A further one is not reported.
	maxWaiting = 32
	// maxFormer limits the replaced entries that a racing read may show.
	maxFormer = 16
)

// Index is one key of an index.
type Index struct {
	// Entry is its last index_entry. Due says that it has yet to be judged, and Pending that it waits for settle.
	Entry   *sighting `cbor:"1,keyasint,omitempty"`
	Due     bool      `cbor:"2,keyasint,omitempty"`
	Pending bool      `cbor:"3,keyasint,omitempty"`
	// Log, Live and Epoch are the store, record and segment epoch that it was last judged by.
	Log   string `cbor:"4,keyasint,omitempty"`
	Live  uint64 `cbor:"5,keyasint,omitempty"`
	Epoch uint64 `cbor:"6,keyasint,omitempty"`

	Waiting []*sighting `cbor:"7,keyasint,omitempty"`
	Former  []former    `cbor:"8,keyasint,omitempty"`
	// Opened is when the latest finding was.
	Opened instant `cbor:"9,keyasint,omitempty"`
	// Holds is the live record's content, once the index has been seen to hold it.
	Holds content `cbor:"10,keyasint,omitempty"`
	// Accepted is a person's word, until the live record or the entry's content changes.
	Accepted content `cbor:"11,keyasint,omitempty"`
	// Served counts the reads that were served ServedOf, the last content that any was.
	ServedOf content `cbor:"12,keyasint,omitempty"`
	Served   uint64  `cbor:"13,keyasint,omitempty"`
}

// sighting is what an entry or a read showed.
type sighting struct {
	Content content `cbor:"1,keyasint,omitempty"`
	Stamp   Stamp   `cbor:"2,keyasint,omitzero"`
	At      instant `cbor:"3,keyasint,omitempty"`
	Read    bool    `cbor:"4,keyasint,omitempty"`
	// Began is when its settle did.
	Began instant `cbor:"5,keyasint,omitempty"`
}

func (s *sighting) same(other *sighting) bool {
	return other != nil && s.Content == other.Content && s.Stamp == other.Stamp
}

type former struct {
	_       struct{} `cbor:",toarray"`
	Content content
	Until   instant
}

// Enter takes in an index_entry, which is judged when the store is an index.
func (x *Index) Enter(e *schemas.Event) {
	s, old := &sighting{Content: model.Shown(e), Stamp: stampOf(e), At: e.At}, x.Entry
	if x.Due = true; s.same(old) {
		return
	}
	if x.Pending {
		x.wait(old)
	}
	if old != nil && old.Content != s.Content {
		x.Former = slices.DeleteFunc(x.Former, func(f former) bool { return f.Content == old.Content || f.Content == s.Content })
		x.Former = append(x.Former[max(0, len(x.Former)+1-maxFormer):], former{Content: old.Content, Until: e.At})
	}
	if x.Holds != s.Content {
		x.Holds = model.Unnamed
	}
	if x.Accepted != s.Content {
		x.Accepted = model.Unnamed
	}
	x.Entry, x.Pending = s, false
}

func (x *Index) wait(s *sighting) {
	if s.Content.Present() && len(x.Waiting) < maxWaiting && !slices.ContainsFunc(x.Waiting, s.same) {
		x.Waiting = append(x.Waiting, s)
	}
}

// StampOf returns a read's stamp: its own, or else that of the last entry.
func (x *Index) StampOf(e *schemas.Event) Stamp {
	s := stampOf(e)
	if s == (Stamp{}) && x != nil && x.Entry != nil {
		return x.Entry.Stamp
	}
	return s
}

// Shows reports whether c is what the last entry holds.
func (x *Index) Shows(c content) bool { return x.Entry != nil && x.Entry.Content == c }

// Outdated reports whether a change of the store's log, its enrolment or an
// unblocked segment may have left something to judge.
func (x *Index) Outdated(log string, segments Segments) bool {
	return x.Log != log || x.Due || len(x.Waiting) > 0 || (x.Entry != nil && segments(x.Entry.Stamp.Segment).Epoch != x.Epoch)
}

// Serve counts a read that was allowed to use c.
func (x *Index) Serve(c content) {
	x.ServedOf, x.Served = c, x.TimesServed(c)+1
}

// TimesServed returns how many reads have been served c since any was served other content.
func (x *Index) TimesServed(c content) uint64 {
	if x == nil || x.ServedOf != c {
		return 0
	}
	return x.Served
}

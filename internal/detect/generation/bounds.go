package generation

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

const (
	// maxRecords limits a key's records. Past it the oldest replaced one is forgotten.
	maxRecords = 64
	// maxMarks limits the segments that a key remembers. Past it the one named longest ago goes.
	maxMarks = 64
)

// bounds is what a key knows of each segment, which outlives its records.
type bounds struct {
	Marks []*mark `cbor:"10,keyasint,omitempty"`
	// Forgot says that a record has been forgotten, and Unmarked that a segment has.
	Forgot   bool `cbor:"11,keyasint,omitempty"`
	Unmarked bool `cbor:"12,keyasint,omitempty"`
	// Buried says that one of those records was a tombstone.
	Buried bool `cbor:"13,keyasint,omitempty"`
}

type mark struct {
	// Head is the highest address that a record of the key has named.
	Head Stamp `cbor:"1,keyasint"`
	// Floor is the highest at which a forgotten record was appended, and Blur the highest that one had.
	Floor Stamp `cbor:"2,keyasint,omitzero"`
	Blur  Stamp `cbor:"3,keyasint,omitzero"`
}

func (l *Log) marked(segment string) *mark {
	if l != nil {
		for _, m := range slices.Backward(l.Marks) {
			if m.Head.Segment == segment {
				return m
			}
		}
	}
	return nil
}

// mark notes that a record has named the address.
func (l *Log) mark(at Stamp) *mark {
	m := l.marked(at.Segment)
	if m == nil {
		m = &mark{}
	}
	m.Head.reach(at)
	l.Marks = append(slices.DeleteFunc(l.Marks, func(other *mark) bool { return other == m }), m)
	if len(l.Marks) > maxMarks {
		l.Marks, l.Unmarked = l.Marks[1:], true
	}
	return m
}

// head returns the highest gen that a compaction, or a record of this key, has named for the segment.
func (l *Log) head(segment string, segments Segments) (gen int64, known bool) {
	s := segments(segment)
	if m := l.marked(segment); m != nil && (!s.Named || m.Head.Gen > s.Head) {
		return m.Head.Gen, true
	}
	return s.Head, s.Named
}

func (l *Log) trim() {
	for len(l.Records) > maxRecords {
		i := slices.IndexFunc(l.Records, func(r *Record) bool { return r.Replaced != nil })
		if i < 0 {
			i = l.farthest()
		}
		l.forget(l.Records[i])
		l.Records = slices.Delete(l.Records, i, i+1)
	}
}

// farthest returns the index of the record whose valid_from comes last.
func (l *Log) farthest() (found int) {
	for i, r := range l.Records {
		if r.ValidFrom >= l.Records[found].ValidFrom {
			found = i
		}
	}
	return found
}

func (l *Log) forget(r *Record) {
	l.Forgot, l.Buried = true, l.Buried || r.Content == model.Absent
	for i, a := range r.Addresses {
		if m := l.marked(a.Segment); m != nil {
			if m.Blur.reach(a); i == 0 && r.Replaced != nil {
				m.Floor.reach(a)
			}
		}
	}
}

// blurred reports whether s may be the address of a record that is forgotten.
func (l *Log) blurred(s Stamp) bool {
	if l == nil {
		return false
	}
	if s.Segment == "" || !s.HasGen {
		return l.Forgot
	}
	if m := l.marked(s.Segment); m != nil {
		return m.Blur.covers(s)
	}
	return l.Unmarked
}

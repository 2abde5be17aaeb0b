package incident

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Searches pass over rows as they are stored, and decode only those that may
// match. They hold the book for this many incidents, or items, at a time.
const (
	searchIncidents = 512
	searchItems     = 4096

	itemsKeyBytes = 1 + 8
)

// noneOpen ends the row of an incident that has ended. A row that ends otherwise is decoded to find out.
var noneOpen = []byte("\x64open\x00")

// Search says which incidents or items are wanted. It is for one goroutine.
type Search struct {
	// Text must occur, in any case, unless it is empty.
	Text string
	// Within, if set, says which items count.
	Within func(Target) bool

	needle, scratch []byte
}

// In reports whether the text occurs in one of texts.
func (s *Search) In(texts ...string) bool {
	return s.Text == "" || slices.ContainsFunc(texts, func(text string) bool { return s.occurs([]byte(text)) })
}

func (s *Search) occurs(text []byte) bool {
	if s.needle == nil {
		s.needle = appendLower(nil, []byte(s.Text))
	}
	s.scratch = appendLower(s.scratch[:0], text)
	return bytes.Contains(s.scratch, s.needle)
}

func (s *Search) covers(t Target) bool { return s.Within == nil || s.Within(t) }

func (s *Search) names(t Target) bool { return s.In(t.Key, t.Store, t.Segment) }

// appendLower, unlike bytes.ToLower, reuses a buffer and keeps bytes that are not UTF-8.
func appendLower(to, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		} else if c >= utf8.RuneSelf {
			if r, size := utf8.DecodeRune(text[i:]); size > 1 {
				to, i = utf8.AppendRune(to, unicode.ToLower(r)), i+size-1
				continue
			}
		}
		to = append(to, c)
	}
	return to
}

// Candidate is an incident that has an item within a search.
type Candidate struct {
	*Incident
	// Named means that the text is in the store, key or segment of such an item. If not, it
	// may be in the incident's own fields, of which the caller knows what may be shown.
	Named bool
}

// Pass is a way through the incidents.
type Pass struct {
	// After is the number of the last incident passed, or zero at the start.
	After uint64
	// Newest goes backwards, and Ended takes in the incidents that have ended.
	Newest, Ended bool
	Done          bool
}

// Number returns the number in an incident's id.
func (i *Incident) Number() uint64 { return number(i.ID) }

// Find goes one step further, and returns the candidates that it passed, in order.
func (b *Book) Find(s *Search, p *Pass) (found []Candidate, err error) {
	err = b.read(func() {
		b.flush()
		from, to := p.step(b.head.Incidents)
		var named map[uint64]bool
		b.store.Scan(numbered(incidentRow, from), numbered(incidentRow, to), func(key, value []byte) bool {
			if !p.Ended && bytes.HasSuffix(value, noneOpen) {
				return true
			}
			n := binary.BigEndian.Uint64(key[1:])
			if named == nil && (s.Text != "" || s.Within != nil) {
				named = b.named(s, n, to)
			}
			byItem, within := named[n]
			if row := new(ledgered); (named == nil || byItem || (within && s.occurs(value))) && b.decode(value, row) && (p.Ended || row.Ended == 0) {
				found = append(found, Candidate{&row.Incident, byItem})
			}
			return b.damage == nil
		})
	})
	if p.Newest {
		slices.Reverse(found)
	}
	return found, err
}

// step returns the next range of numbers, which are given out without gaps.
func (p *Pass) step(last uint64) (from, to uint64) {
	if !p.Newest {
		from = min(p.After, last) + 1
		to = min(from+searchIncidents, last+1)
		p.After, p.Done = to-1, to > last
		return from, to
	}
	if to = last + 1; p.After != 0 {
		to = min(to, p.After)
	}
	from = to - min(searchIncidents, to-1)
	p.After, p.Done = from, from == 1
	return from, to
}

// named has each incident of a range with an item within the search, and says if the text names such an item.
func (b *Book) named(s *Search, from, to uint64) map[uint64]bool {
	named := map[uint64]bool{}
	for from < to {
		start, skipped := numbered(itemRow, from), 0
		from = to
		b.store.Scan(start, numbered(itemRow, to), func(key, _ []byte) bool {
			n := binary.BigEndian.Uint64(key[1:])
			if !named[n] {
				if t := targetOf(key); s.covers(t) {
					named[n] = s.names(t)
				}
			} else if skipped++; skipped > searchIncidents { // A seek is now cheaper than the rest of its items.
				from = n + 1
			}
			return skipped <= searchIncidents
		})
	}
	return named
}

// targetOf undoes itemKey.
func targetOf(key []byte) Target {
	key = key[itemsKeyBytes:]
	var parts [2]string
	for i := range parts {
		size, n := binary.Uvarint(key)
		parts[i], key = string(key[n:n+int(size)]), key[n+int(size):]
	}
	return Target{Store: parts[0], Segment: parts[1], Key: string(key)}
}

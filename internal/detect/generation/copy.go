package generation

import "slices"

// maxCopies limits the copies that a late record can still claim.
const maxCopies = 8

// move is a copy that compaction made.
type move struct {
	_       struct{} `cbor:",toarray"`
	Content content
	To      Stamp
	At      instant
}

func (l *Log) holder(at Stamp) *Record {
	if i := slices.IndexFunc(l.Records, func(r *Record) bool { return r.isAt(at) }); i >= 0 {
		return l.Records[i]
	}
	return nil
}

// Copy gives the address of c to a record with its content: the live one, else the last.
func (l *Log) Copy(c *Record) {
	to := c.origin()
	if l.holder(to) != nil || slices.ContainsFunc(l.Copies, func(m move) bool { return m.To == to }) {
		return
	}
	l.Copies = append(l.Copies[max(0, len(l.Copies)+1-maxCopies):], move{Content: c.Content, To: to, At: c.At})
	m, original := l.mark(to), l.Current()
	for i := len(l.Records) - 1; i >= 0 && (original == nil || original.Content != c.Content); i-- {
		original = l.Records[i]
	}
	if original == nil || original.Content != c.Content {
		if l.Forgot {
			m.Blur.reach(to)
		}
		return
	}
	for _, r := range l.Records {
		if r.Content == c.Content && r.likelier(original, c.At) {
			original = r
		}
	}
	original.copied(to, c.At)
}

// likelier reports whether their times say that a copy made at that time is of
// r and not of other. That is so only where the feed has reordered them.
func (r *Record) likelier(other *Record, at instant) bool {
	return r.ValidFrom == 0 && !r.Superseded && r.At < at && (other.At > at || other.At < r.At)
}

// reclaim gives the new record r the copies of it that arrived first. Without
// their addresses, a record that supersedes one of them would miss r.
func (l *Log) reclaim(r *Record) {
	for _, c := range l.Copies {
		if c.Content != r.Content {
			continue
		}
		if old := l.holder(c.To); old != nil {
			if old.origin() == c.To || !r.likelier(old, c.At) {
				continue
			}
			old.Addresses = slices.DeleteFunc(old.Addresses, func(a Stamp) bool { return a == c.To })
		}
		r.copied(c.To, c.At)
		for _, other := range l.Records {
			if other.Supersedes != nil && other.names(c.To) {
				other.Target = 0
			}
		}
	}
}

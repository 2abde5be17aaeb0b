package generation

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Log is the records of one key of a log store. Its exported queries take nil for a key never shown.
type Log struct {
	// Records are in the order of their appending. Seq counts them.
	Records []*Record `cbor:"1,keyasint,omitempty"`
	Seq     uint64    `cbor:"2,keyasint,omitempty"`
	// Live is the live record, or the tombstone that leaves none.
	Live uint64 `cbor:"3,keyasint,omitempty"`
	// Appended says that a wal_append has given one of them.
	Appended bool `cbor:"4,keyasint,omitempty"`
	// Intent is the last ledgered write that a record was taken for.
	Intent uint64 `cbor:"5,keyasint,omitempty"`
	// Copies are the latest, in case one has overtaken its record.
	Copies []move `cbor:"6,keyasint,omitempty"`
	bounds
}

// Segments returns the state of one of the log's segments, which is zero if no compaction has named it.
type Segments func(name string) *Segment

func (l *Log) find(seq uint64) *Record {
	if l != nil {
		for _, r := range slices.Backward(l.Records) {
			if r.Seq == seq {
				return r
			}
		}
	}
	return nil
}

func (l *Log) liveSeq() uint64 {
	if l == nil {
		return 0
	}
	return l.Live
}

func (l *Log) any(match func(*Record) bool) bool {
	return l != nil && slices.ContainsFunc(l.Records, match)
}

// Current returns the live record, or the tombstone that leaves none, or nil.
func (l *Log) Current() *Record { return l.find(l.liveSeq()) }

// Content returns that of the live record, or Absent.
func (l *Log) Content() content {
	if r := l.Current(); r != nil {
		return r.Content
	}
	return model.Absent
}

// Held reports whether a record that is remembered has c.
func (l *Log) Held(c content) bool { return l.any(func(r *Record) bool { return r.Content == c }) }

// Show takes c from a scan as the key's record, which has no address.
func (l *Log) Show(c content) {
	if !l.Appended && c != l.Content() {
		l.add(&Record{Content: c, Addresses: []Stamp{{}}})
	}
}

// Append adds r and reports whether it is new. Call Advance after it.
func (l *Log) Append(r *Record) bool {
	at := r.origin()
	if l.holder(at) != nil || l.mark(at).Floor.covers(at) {
		return false
	}
	if r.ValidFrom <= r.At {
		r.ValidFrom = 0
	}
	l.Appended = true
	l.add(r)
	l.reclaim(r)
	return true
}

// add puts r last, unless its own segment says that it came before another.
func (l *Log) add(r *Record) {
	l.Seq++
	r.Seq = l.Seq
	at := r.origin()
	i := slices.IndexFunc(l.Records, func(old *Record) bool { return old.origin().Segment == at.Segment && at.before(old.origin()) })
	if i < 0 {
		i = len(l.Records)
	}
	l.Records = slices.Insert(l.Records, i, r)
}

// Advance decides which record is live now, and returns when a valid_from next comes, or zero.
func (l *Log) Advance(now instant, segments Segments) (next instant) {
	timed := false
	for _, r := range l.Records {
		if r.ValidFrom != 0 && r.ValidFrom <= now {
			r.ValidFrom, timed = 0, true
		}
		next = model.Earliest(next, r.ValidFrom)
	}
	replace := func(r, by *Record) {
		if r.Replaced != nil {
			return
		}
		at := by.origin()
		if timed {
			// Compactions may have passed since it was appended.
			at.Gen, _ = l.head(at.Segment, segments)
			r.Expired = now
		}
		r.Replaced, r.Meta = &at, model.Meta{Claim: r.Meta.Claim}
	}
	for _, r := range l.Records {
		if target := l.target(r); target != nil && r.ValidFrom == 0 {
			target.Superseded = true
			replace(target, r)
		}
	}
	var live *Record
	l.Live = 0
	for _, r := range slices.Backward(l.Records) {
		switch {
		case r.Superseded || r.ValidFrom != 0:
		case live == nil:
			live, l.Live, r.Replaced, r.Expired = r, r.Seq, nil, 0
		default:
			replace(r, live)
		}
	}
	l.trim()
	return next
}

// target returns the record that r supersedes, once it has arrived.
func (l *Log) target(r *Record) *Record {
	if r.Supersedes == nil {
		return nil
	}
	if r.Target == 0 {
		var best Stamp
		for _, other := range l.Records {
			for _, a := range other.Addresses {
				if other != r && r.names(a) && !best.covers(a) {
					best, r.Target = a, other.Seq
				}
			}
		}
	}
	return l.find(r.Target)
}

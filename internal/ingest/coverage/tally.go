package coverage

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// sighting is what a feed showed of a key. A zero hash is absent.
type sighting struct {
	hash        schemas.Hash
	at, expires schemas.Time
	row, parts  bool
	// first is a row of the scan that enrolled the store, unless the look back finds an earlier scan.
	first bool
}

func sightingOf(e *schemas.Event) sighting {
	return sighting{hash: e.Hash, at: cmp.Or(e.At, e.Stamp.Appended), expires: e.ExpiresAt, row: e.Type == schemas.TypeRow, parts: e.Op == schemas.OpParts}
}

// history is what is known of a key that the window has.
type history struct {
	seen []sighting
	// prior is the last sighting before the window.
	prior *sighting
	// named are the contents that intents and acks named, and writes their ids, which may come twice.
	named  map[schemas.Hash]bool
	writes map[string]bool
	// nameless counts the intents that named none.
	nameless int
}

// tally is one partition's part of a count.
type tally struct {
	Query
	total *Writes
	keys  map[string]*history
	// first counts the store-wide events, which every partition has.
	first bool
	// scanned means that a scan has ended in the window, and enrolled that one did before it.
	scanned, enrolled bool
	// whole means that the look back has passed over all of a scan, and so over every key.
	whole bool
}

func (t *tally) window(e *schemas.Event) {
	if e.Store != t.Store {
		return
	}
	switch e.Type {
	case schemas.TypeIntent, schemas.TypeAck:
		if t.key(e.Key).name(e) && e.Writer != schemas.WriterReconciler {
			t.ledgered(e)
		}
	case schemas.TypeChange, schemas.TypeRow:
		s, h := sightingOf(e), t.key(e.Key)
		s.first = s.row && !t.scanned
		h.seen = append(h.seen, s)
	case schemas.TypeScan:
		t.scanned = t.scanned || e.Phase == schemas.PhaseEnd
	case schemas.TypeTruncate:
		if t.first {
			t.unledgered("", sightingOf(e))
		}
	default:
	}
}

// before takes the events before the window, the latest first.
func (t *tally) before(e *schemas.Event) {
	switch h := t.keys[e.Key]; {
	case e.Store != t.Store:
	case e.Type == schemas.TypeScan:
		t.whole = t.whole || t.enrolled && e.Phase == schemas.PhaseBegin
		t.enrolled = t.enrolled || e.Phase == schemas.PhaseEnd
	case h == nil:
	case e.Type == schemas.TypeIntent || e.Type == schemas.TypeAck:
		// An older write excuses no change, unless it is the last and only a scan could show it.
		if e.Stamp.Appended >= t.Since.Add(-leadIn) || h.prior == nil {
			h.name(e)
		}
	case h.prior == nil && (e.Type == schemas.TypeRow || e.Type == schemas.TypeChange && e.Op != schemas.OpParts):
		h.prior = new(sightingOf(e))
	}
}

func (t *tally) key(key string) *history {
	if t.keys[key] == nil {
		t.keys[key] = &history{}
	}
	return t.keys[key]
}

// name reports whether e is an intent that was not known.
func (h *history) name(e *schemas.Event) bool {
	if h.named == nil {
		h.named, h.writes = map[schemas.Hash]bool{}, map[string]bool{}
	}
	removes := e.Op == schemas.OpForget || e.Op == schemas.OpSetAside
	if removes {
		h.named[schemas.Hash{}] = true
	} else if !e.Hash.IsZero() {
		h.named[e.Hash] = true
	}
	if e.Type != schemas.TypeIntent || h.writes[e.WriteID] {
		return false
	}
	if h.writes[e.WriteID] = true; !removes && e.Hash.IsZero() {
		h.nameless++
	}
	return true
}

func (t *tally) ledgered(e *schemas.Event) {
	writer := e.Writer
	if t.total.Writers[writer] == 0 && len(t.total.Writers) >= maxWriters {
		writer = ""
	}
	t.total.Ledgered++
	t.total.Writers[writer]++
	if e.Op != schemas.OpForget {
		t.total.Puts++
		if len(e.Source) == 0 && len(e.DerivedFrom) == 0 {
			t.total.Sourceless++
		}
	}
}

func (t *tally) unledgered(key string, s sighting) {
	if t.total.Unledgered++; s.at >= t.total.LastUnledgered {
		t.total.LastUnledgered, t.total.LastKey = s.at, key
	}
}

// settled reports whether looking further back would change nothing.
func (t *tally) settled() bool {
	for _, h := range t.keys {
		unexplained := func(s sighting) bool { return !h.named[s.hash] && (!s.row || t.Sampled) }
		if h.prior == nil && !t.whole && slices.ContainsFunc(h.seen, unexplained) {
			return false
		}
	}
	return true
}

// judge counts the changes that nothing explains. fromStart means that the look back saw all that there is.
func (t *tally) judge(fromStart bool) {
	for key, h := range t.keys {
		// A scan's row may be older than the change before it, so each kind has a last of its own.
		change, row := h.prior, h.prior
		for _, s := range h.seen {
			unknown := change == nil && row == nil
			switch {
			case s.row && (!t.Sampled || s.first && !t.enrolled && unknown):
			case s.parts && len(h.writes) > 0, !s.parts && (h.named[s.hash] || change.explains(s) || row.explains(s)):
			case h.nameless > 0 && !s.hash.IsZero():
				h.nameless--
			case unknown && !s.parts && !fromStart && !t.whole && (s.row || s.hash.IsZero() || s.expires != 0):
				t.total.Undecided++
			default:
				t.unledgered(key, s)
			}
			if s.row {
				row = &s
			} else if !s.parts {
				change, row = &s, nil
			}
		}
	}
}

// explains reports whether next only touched the row, as a TTL refresh does, or swept it once it had expired.
func (s *sighting) explains(next sighting) bool {
	return s != nil && (s.hash == next.hash || next.hash.IsZero() && s.expires != 0 && next.at >= s.expires)
}

package ledger

import (
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// A move is a set_aside or a put_back. It explains what the store shows, and is
// no write: what is expected stays as it was. moved.go judges the observations.

const (
	// maxMoves limits the moves that a key remembers. Past it the oldest that is over goes.
	maxMoves = 32
	// movesKept is how long one that is over still explains a late change or a slow scan.
	movesKept = 24 * time.Hour
)

type move struct {
	Seq uint64 `cbor:"1,keyasint,omitempty"`
	ID  uint64 `cbor:"2,keyasint,omitempty"`
	// Back makes it a put_back. Content is what it moves.
	Back    bool    `cbor:"3,keyasint,omitempty"`
	Content content `cbor:"4,keyasint,omitempty"`
	At      instant `cbor:"5,keyasint,omitempty"`
	Acked   bool    `cbor:"6,keyasint,omitempty"`
	// Over is when the write or move OverBy ended it. A put_back is also over once it is observed.
	Over   instant `cbor:"7,keyasint,omitempty"`
	OverBy uint64  `cbor:"8,keyasint,omitempty"`
	// Fed means that the feed has shown it, and Passed that the feed is beyond it.
	Fed    bool `cbor:"9,keyasint,omitempty"`
	Passed bool `cbor:"10,keyasint,omitempty"`
}

func (m *move) aside() bool { return !m.Back && m.Over == 0 }

// Aside reports whether the key is set aside.
func (k *Key) Aside() bool { return slices.ContainsFunc(k.Moves, (*move).aside) }

func (k *Key) holdsAside(c content) bool {
	return slices.ContainsFunc(k.Moves, func(m *move) bool { return m.aside() && m.Content == c })
}

func (j *Judge) beginMove(e *schemas.Event) {
	k := j.Key
	if e.Writer != schemas.WriterReconciler || k.move(e) != nil {
		return
	}
	m := &move{Seq: k.next(), ID: model.Fingerprint(e.WriteID), Back: e.Op == schemas.OpPutBack, Content: model.ContentOf(e.Hash), At: e.At}
	if m.Content == model.Unnamed {
		m.Content = model.Absent
	}
	if k.Moves = append(k.Moves, m); len(k.Moves) > maxMoves {
		i := max(0, slices.IndexFunc(k.Moves, func(m *move) bool { return m.Over != 0 }))
		k.Moves = slices.Delete(k.Moves, i, i+1)
	}
}

func (k *Key) move(e *schemas.Event) *move {
	for _, m := range k.Moves {
		if m.ID == model.Fingerprint(e.WriteID) {
			return m
		}
	}
	return nil
}

func (j *Judge) ackMove(e *schemas.Event) {
	if m := j.Key.move(e); m != nil && !m.Acked {
		if m.Acked = true; m.Back {
			j.endAside(m)
		}
	}
}

func (j *Judge) abortMove(e *schemas.Event) {
	k, m := j.Key, j.Key.move(e)
	if m == nil || m.Acked {
		return
	}
	k.Moves = slices.DeleteFunc(k.Moves, func(other *move) bool { return other == m })
	k.resumeMoves(m.Seq)
	if !m.Back && m.Fed && k.Feed.Content == model.Absent {
		// The feed did show a delete, so it was another's.
		k.Feed.Content = model.Unnamed
		j.Observe(&Observation{Type: schemas.TypeChange, Content: model.Absent, At: k.Feed.At})
	}
}

// resumeMoves takes back the ends that an aborted write or move had brought.
func (k *Key) resumeMoves(aborted uint64) {
	for _, m := range k.Moves {
		if m.OverBy == aborted {
			m.Over, m.OverBy = 0, 0
		}
	}
}

func (j *Judge) endMoves(by uint64, match func(*move) bool) {
	for _, m := range j.Key.Moves {
		if m.Over == 0 && match(m) {
			m.Over, m.OverBy = j.now(), by
		}
	}
}

func (j *Judge) endAside(back *move) {
	j.endMoves(back.Seq, func(m *move) bool { return !m.Back && m.Seq < back.Seq })
}

// follows reports whether the confirmed write w landed after m.
func (j *Judge) follows(w *Write, m *move) bool {
	switch {
	case w.repairs():
		return w.Seq > m.Seq
	case w.Content == m.Content && w.At <= m.At:
		// It is the late intent of the very content that was moved.
		return false
	default:
		return w.Ended == 0 || (w.Ended > m.Seq && w.EndAt.Add(j.Settings.ReadLag) >= m.At)
	}
}

// passMoves notes that the feed is beyond the moves that began before seq.
func (k *Key) passMoves(seq uint64) {
	for _, m := range k.Moves {
		m.Passed = m.Passed || m.Seq < seq
	}
}

func (j *Judge) retireMoves() {
	j.Key.Moves = slices.DeleteFunc(j.Key.Moves, func(m *move) bool { return m.Over != 0 && m.Over.Add(movesKept) <= j.now() })
}

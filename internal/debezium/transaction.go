package debezium

import (
	"errors"

	"github.com/memvigil/memvigil/schemas"
)

var errLeftOut = errors.New("it leaves out a large value that is not among the recent rows: " + fullIdentity)

type transactionID struct {
	txID      int64
	committed schemas.Time
}

// transaction holds each key's last change, so that a row is judged as it is at commit.
type transaction struct {
	id transactionID
	// offset is that of its first record, and order the count that its last one gave.
	offset, order int64
	events        []*schemas.Event
	byKey         map[string]int
	size          int
	// vacated is the last row deleted. A change of key is a delete and a create at one LSN.
	vacated *keptRow
}

func (s *stream) takeChange(offset int64, e *envelope) error {
	id := transactionID{e.txID, e.committed}
	switch {
	case e.incremental() && s.pending == nil:
		defer s.commit()
	case e.incremental():
	case s.pending != nil && (s.pending.id != id || s.full()):
		s.commit()
	}
	if s.pending == nil {
		s.pending = &transaction{id: id, offset: offset, byKey: map[string]int{}}
	}
	s.pending.order = max(s.pending.order, e.order)
	out := schemas.Event{Type: schemas.TypeChange, ID: idOf(offset, e.sent), At: e.committed, Position: e.position()}
	switch e.op {
	case opTruncate:
		out.Type = schemas.TypeTruncate
		s.pending.events = []*schemas.Event{&out}
		clear(s.pending.byKey)
		s.recent.clear()
		return nil
	case opDelete:
		return s.remove(out, e)
	default:
		return s.put(out, e)
	}
}

func (s *stream) full() bool {
	return len(s.pending.events) >= s.maxRows || s.pending.size >= s.maxBytes
}

func (s *stream) remove(out schemas.Event, e *envelope) (err error) {
	if out.Key, _, err = s.key(e, e.before); err != nil {
		return err
	}
	out.Op = schemas.OpDelete
	s.pending.vacated = &keptRow{out.Key, e.lsn, s.recent.at(out.Key, e.lsn)}
	s.recent.put(out.Key, e.lsn, nil)
	s.pending.set(out.Key, &out)
	return nil
}

func (s *stream) put(out schemas.Event, e *envelope) (err error) {
	if out.Key, out.OverLimit, err = s.key(e, e.after); err != nil {
		return err
	}
	// Where the key is not the primary key, its change is an update.
	if old, _, err := s.key(e, e.before); e.op == opUpdate && err == nil && old != out.Key {
		_ = s.remove(schemas.Event{Type: out.Type, ID: out.ID, At: out.At, Position: out.Position}, e) // Its key has just been read.
	}
	old, moved := s.recent.at(out.Key, e.lsn), false
	if v := s.pending.vacated; v != nil && v.lsn == e.lsn && e.op != opRead {
		if moved = true; v.content != nil {
			old = v.content
		}
	}
	content, err := s.content(e, e.op == opUpdate || moved)
	switch unknown := content.fill(old); {
	case err != nil:
	case unknown == len(content) && !moved:
		return nil // A touch: the content is what the detector last saw.
	case unknown > 0:
		err = errLeftOut
	default:
		err = s.describe(&out, e, content)
	}
	if err != nil {
		s.recent.put(out.Key, e.lsn, nil)
		s.pending.set(out.Key, nil)
		return err
	}
	s.recent.put(out.Key, e.lsn, content)
	s.pending.set(out.Key, &out)
	return nil
}

// set replaces a key's change. Nil says that it is not known.
func (t *transaction) set(key string, e *schemas.Event) {
	if e != nil {
		t.size += len(key) + len(e.Value)
	}
	if i, ok := t.byKey[key]; ok {
		t.events[i] = e
		return
	}
	t.byKey[key], t.events = len(t.events), append(t.events, e)
}

// commit passes on the pending transaction.
func (s *stream) commit() {
	if s.pending == nil {
		return
	}
	for _, e := range s.pending.events {
		if e != nil {
			s.out = append(s.out, e)
		}
	}
	s.pending = nil
}

package state

import (
	"cmp"
	"encoding/binary"
	"math"
)

type timer struct {
	at int64
	id string
}

func (t timer) before(other timer) bool {
	return cmp.Or(cmp.Compare(t.at, other.at), cmp.Compare(t.id, other.id)) < 0
}

// queue is a named set of timers, ordered by deadline and then by id.
type queue struct {
	prefix []byte
	// floor is at or before the first timer. It spares most calls a seek, and
	// lets a seek skip what was deleted.
	floor timer
	// unsaved timers are not in the batch yet. Most are cancelled before they get there.
	unsaved map[timer]struct{}
}

func (q *queue) key(t timer) []byte {
	key := append(make([]byte, 0, len(q.prefix)+8+len(t.id)), q.prefix...)
	return append(binary.BigEndian.AppendUint64(key, uint64(t.at)^1<<63), t.id...)
}

func (s *Store) queue(name string) *queue {
	q := s.queues[name]
	if q == nil {
		prefix := append(binary.AppendUvarint([]byte("\x00t"), uint64(len(name))), name...)
		q = &queue{prefix: prefix, floor: timer{at: math.MinInt64}, unsaved: map[timer]struct{}{}}
		s.queues[name] = q
	}
	return q
}

func (s *Store) save(q *queue) {
	for t := range q.unsaved {
		s.Set(q.key(t), nil)
	}
	clear(q.unsaved)
}

// SetTimer adds a timer that is not already set. Deadlines are below math.MaxInt64.
func (s *Store) SetTimer(name string, at int64, id string) {
	q, t := s.queue(name), timer{at, id}
	q.unsaved[t] = struct{}{}
	if t.before(q.floor) {
		q.floor = t
	}
}

// CancelTimer removes a timer.
func (s *Store) CancelTimer(name string, at int64, id string) {
	q, t := s.queue(name), timer{at, id}
	if _, ok := q.unsaved[t]; ok {
		delete(q.unsaved, t)
		return
	}
	s.Delete(q.key(t))
}

// FirstTimer returns the first timer of a queue, if it is due by limit.
func (s *Store) FirstTimer(name string, limit int64) (at int64, id string, ok bool) {
	q := s.queue(name)
	never := timer{at: math.MaxInt64}
	if q.floor.at > limit || q.floor == never {
		return 0, "", false
	}
	s.save(q)
	first := never
	s.Scan(q.key(q.floor), q.key(never), func(key, _ []byte) bool {
		key = key[len(q.prefix):]
		first = timer{int64(binary.BigEndian.Uint64(key) ^ 1<<63), string(key[8:])}
		return false
	})
	q.floor = first
	return first.at, first.id, first != never && first.at <= limit
}

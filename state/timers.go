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

var never = timer{at: math.MaxInt64}

func (t timer) before(other timer) bool {
	return cmp.Or(cmp.Compare(t.at, other.at), cmp.Compare(t.id, other.id)) < 0
}

// queue is a named set of timers, ordered by deadline and then by id.
type queue struct {
	prefix []byte
	// floor is at or before the first timer, and is it when exact. It spares
	// most calls a seek, and lets a seek skip what was deleted.
	floor timer
	exact bool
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
		q.floor, q.exact = t, true
	}
}

// CancelTimer removes a timer.
func (s *Store) CancelTimer(name string, at int64, id string) {
	q, t := s.queue(name), timer{at, id}
	q.exact = q.exact && t != q.floor
	if _, ok := q.unsaved[t]; ok {
		delete(q.unsaved, t)
		return
	}
	s.Delete(q.key(t))
}

// FirstTimer returns the first timer of a queue, if it is due by limit.
func (s *Store) FirstTimer(name string, limit int64) (at int64, id string, ok bool) {
	q := s.queue(name)
	if !q.exact && q.floor.at <= limit {
		s.save(q)
		from := q.key(q.floor)
		q.floor, q.exact = never, true
		s.Scan(from, q.key(never), func(key, _ []byte) bool {
			key = key[len(q.prefix):]
			q.floor = timer{int64(binary.BigEndian.Uint64(key) ^ 1<<63), string(key[8:])}
			return false
		})
	}
	return q.floor.at, q.floor.id, q.floor != never && q.floor.at <= limit
}

package state

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"math"
)

const (
	// A queue reads nearBatch timers at a time, and keeps at most maxNear past a Commit.
	nearBatch = 128
	maxNear   = 2048
)

type timer struct {
	at int64
	id string
}

var never = timer{at: math.MaxInt64}

func (t timer) before(other timer) bool {
	return t.at < other.at || t.at == other.at && cmp.Less(t.id, other.id)
}

// queue is a named set of timers, ordered by deadline and then by id.
type queue struct {
	prefix []byte
	// near has every timer before horizon, which spares most calls a seek, and
	// lets a seek skip what was deleted. order has those, and cancelled ones.
	horizon timer
	near    map[timer]struct{}
	order   timerHeap
	// unsaved timers are not in the batch yet. Most are cancelled before they get there.
	unsaved map[timer]struct{}
}

type timerHeap []timer

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }
func (h *timerHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timerHeap) Push(any)           { panic("timers are appended, which boxes nothing") }

func (h *timerHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (q *queue) key(t timer) []byte {
	key := append(make([]byte, 0, len(q.prefix)+8+len(t.id)), q.prefix...)
	return append(binary.BigEndian.AppendUint64(key, uint64(t.at)^1<<63), t.id...)
}

func (q *queue) bringNear(t timer) {
	q.near[t], q.order = struct{}{}, append(q.order, t)
	heap.Fix(&q.order, len(q.order)-1)
}

// first returns the first timer, or else the horizon.
func (q *queue) first() timer {
	for ; len(q.order) > 0; heap.Pop(&q.order) {
		if _, set := q.near[q.order[0]]; set {
			return q.order[0]
		}
	}
	return q.horizon
}

func (s *Store) queue(name string) *queue {
	q := s.queues[name]
	if q == nil {
		prefix := append(binary.AppendUvarint([]byte("\x00t"), uint64(len(name))), name...)
		q = &queue{prefix: prefix, horizon: timer{at: math.MinInt64}, near: map[timer]struct{}{}, unsaved: map[timer]struct{}{}}
		s.queues[name] = q
	}
	return q
}

func (s *Store) save(q *queue) {
	for t := range q.unsaved {
		s.Set(q.key(t), nil)
	}
	if clear(q.unsaved); len(q.order) > maxNear {
		q.horizon, q.near, q.order = q.first(), map[timer]struct{}{}, nil
	}
}

// SetTimer adds a timer that is not already set. Deadlines are below math.MaxInt64.
func (s *Store) SetTimer(name string, at int64, id string) {
	q, t := s.queue(name), timer{at, id}
	if q.unsaved[t] = struct{}{}; t.before(q.horizon) {
		q.bringNear(t)
	}
}

// CancelTimer removes a timer.
func (s *Store) CancelTimer(name string, at int64, id string) {
	q, t := s.queue(name), timer{at, id}
	delete(q.near, t)
	if _, ok := q.unsaved[t]; ok {
		delete(q.unsaved, t)
		return
	}
	s.Delete(q.key(t))
}

// FirstTimer returns the first timer of a queue, if it is due by limit.
func (s *Store) FirstTimer(name string, limit int64) (at int64, id string, ok bool) {
	q := s.queue(name)
	t := q.first()
	if t == q.horizon && t != never && t.at <= limit {
		s.widen(q)
		t = q.first()
	}
	return t.at, t.id, t != never && t.at <= limit
}

// widen moves the horizon of a queue that has no timer before it.
func (s *Store) widen(q *queue) {
	s.save(q)
	from := q.key(q.horizon)
	q.horizon = never
	s.Scan(from, q.key(never), func(key, _ []byte) bool {
		key = key[len(q.prefix):]
		t := timer{int64(binary.BigEndian.Uint64(key) ^ 1<<63), string(key[8:])}
		if len(q.order) == nearBatch {
			q.horizon = t
			return false
		}
		q.bringNear(t)
		return true
	})
}

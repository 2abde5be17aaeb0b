package view

import (
	"cmp"
	"container/heap"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// merge reads lanes of verdicts as one sequence. It takes the earliest of the
// lanes' first entries and never reorders a lane, so a cleared follows its
// finding whatever their times.
type merge struct {
	heads  []*head // a heap
	opened []*pebble.Iterator
}

// head is the first unread entry of a lane.
type head struct {
	index     int
	partition int
	iter      *pebble.Iterator
	entry     entry
}

// newMerge reads each lane from its offset in from up to that in to. The merge
// must be closed, even after an error.
func newMerge(db *pebble.DB, lanes []*lane, from, to []int64) (*merge, error) {
	m := &merge{}
	for i, l := range lanes {
		if from[i] >= to[i] {
			continue
		}
		iter, err := db.NewIter(&pebble.IterOptions{LowerBound: verdictKey(l, from[i]), UpperBound: verdictKey(l, to[i])})
		if err != nil {
			return m, err
		}
		m.opened = append(m.opened, iter)
		if !iter.First() {
			continue // close reports an error.
		}
		h := &head{index: i, partition: l.partition, iter: iter}
		if h.entry, err = decodeEntry(iter.Value()); err != nil {
			return m, err
		}
		heap.Push(m, h)
	}
	return m, nil
}

func (m *merge) first() *head { return m.heads[0] }

func (m *merge) advance() (err error) {
	h := m.first()
	if !h.iter.Next() {
		heap.Pop(m)
		return h.iter.Error()
	}
	h.entry, err = decodeEntry(h.iter.Value())
	heap.Fix(m, 0)
	return err
}

func (m *merge) close() (err error) {
	for _, iter := range m.opened {
		err = errors.Join(err, iter.Close())
	}
	return err
}

func (m *merge) Len() int      { return len(m.heads) }
func (m *merge) Swap(i, j int) { m.heads[i], m.heads[j] = m.heads[j], m.heads[i] }
func (m *merge) Push(h any)    { m.heads = append(m.heads, h.(*head)) }

func (m *merge) Pop() any {
	last := m.heads[len(m.heads)-1]
	m.heads = m.heads[:len(m.heads)-1]
	return last
}

// Less breaks a tie by origin, which orders one partition's two topics.
func (m *merge) Less(i, j int) bool {
	a, b := m.heads[i], m.heads[j]
	return cmp.Or(
		cmp.Compare(a.entry.at, b.entry.at),
		cmp.Compare(a.partition, b.partition),
		cmp.Compare(a.entry.offset, b.entry.offset),
		cmp.Compare(a.entry.ordinal, b.entry.ordinal),
	) < 0
}

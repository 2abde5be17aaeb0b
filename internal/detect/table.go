package detect

import (
	"encoding/binary"
	"fmt"

	"github.com/memvigil/memvigil/internal/detect/packed"
)

// Storage is one partition's durable state. Its owner deals with its errors,
// and it keeps no slice that it is given.
type Storage interface {
	Get(key []byte) []byte
	Set(key, value []byte)
	Delete(key []byte)
	Scan(from, to []byte, visit func(key, value []byte) bool)
	SetTimer(queue string, at int64, id string)
	CancelTimer(queue string, at int64, id string)
	FirstTimer(queue string, limit int64) (at int64, id string, ok bool)
}

// The first byte of each kind of row.
const (
	partitionRow = 'p'
	storeRow     = 's'
	grantRow     = 'g'
	keyRow       = 'k'
	nodeRow      = 'n'
	edgeRow      = 'e'
	queueRow     = 'q'
	sourceRow    = 'w'
	rulesRow     = 't'
	baselineRow  = 'b'
	auditRow     = 'a'
	groupRow     = 'G'
	jobRow       = 'j'
	segmentRow   = 'S'
	// trailingRow marks a segment whose index is behind.
	trailingRow = 'T'
)

// rowID is kind, store and name, in a form that sorts a store's rows together.
func rowID(kind byte, store, name string) string {
	var head [3]byte
	head[0] = kind
	binary.BigEndian.PutUint16(head[1:], uint16(len(store)))
	return string(head[:]) + store + name
}

func splitID(id string) (store, name string) {
	end := 3 + int(id[1])<<8 + int(id[2])
	return id[3:end], id[end:]
}

// after returns the first id beyond all that start with prefix.
func after(prefix string) []byte {
	end := []byte(prefix)
	for end[len(end)-1]++; end[len(end)-1] == 0; end[len(end)-1]++ {
		end = end[:len(end)-1]
	}
	return end
}

// cachedRows is the size of each of a table's two generations.
const cachedRows = 1024

// table is a write-back cache of decoded rows. A pointer that it returns is
// good until the next trim.
type table[T any] struct {
	storage Storage
	fail    func(error)
	// A nil row in a cell is one that is known not to exist.
	recent, older map[string]*cell[T]
	dirty         []*cell[T]
	buffer        []byte
}

type cell[T any] struct {
	id    string
	row   *T
	dirty bool
}

func newTable[T any](p *Partition) *table[T] {
	t := &table[T]{storage: p.storage, fail: p.fail, recent: map[string]*cell[T]{}}
	p.tables = append(p.tables, t)
	return t
}

func (t *table[T]) cell(id string) *cell[T] {
	c := t.recent[id]
	if c != nil {
		return c
	}
	if c = t.older[id]; c == nil {
		c = &cell[T]{id: id}
		if stored := t.storage.Get([]byte(id)); stored != nil {
			c.row = new(T)
			if err := packed.Decode(stored, c.row); err != nil {
				t.fail(fmt.Errorf("state row %q is damaged: %w", id, err))
			}
		}
	}
	t.recent[id] = c
	return c
}

// get returns a row to read, or nil.
func (t *table[T]) get(id string) *T { return t.cell(id).row }

// edit returns a row to change, and whether it is new.
func (t *table[T]) edit(id string) (row *T, created bool) {
	c := t.cell(id)
	if created = c.row == nil; created {
		c.row = new(T)
	}
	t.touch(c)
	return c.row, created
}

// put replaces a row without reading it. A nil row deletes it.
func (t *table[T]) put(id string, row *T) {
	c := t.recent[id]
	if c == nil {
		if c = t.older[id]; c == nil {
			c = &cell[T]{id: id}
		}
		t.recent[id] = c
	}
	c.row = row
	t.touch(c)
}

// cached reports whether a row is known to exist. Only an optimisation may ask.
func (t *table[T]) cached(id string) bool {
	c := t.recent[id]
	return c != nil && c.row != nil
}

func (t *table[T]) touch(c *cell[T]) {
	if !c.dirty {
		c.dirty, t.dirty = true, append(t.dirty, c)
	}
}

func (t *table[T]) flush() {
	for _, c := range t.dirty {
		if c.dirty = false; c.row == nil {
			t.storage.Delete([]byte(c.id))
			continue
		}
		t.buffer = packed.Append(append(t.buffer[:0], c.id...), c.row)
		t.storage.Set(t.buffer[:len(c.id)], t.buffer[len(c.id):])
	}
	clear(t.dirty)
	t.dirty = t.dirty[:0]
}

func (t *table[T]) trim() {
	if len(t.recent) >= cachedRows {
		t.flush()
		t.older, t.recent = t.recent, make(map[string]*cell[T], cachedRows)
	}
}

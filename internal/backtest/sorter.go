package backtest

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/state"
)

// sorterBatchBytes is how much a sorter holds before it goes to Pebble.
const sorterBatchBytes = 1 << 20

// sorter keeps any number of rows in order of their keys, on the scratch disk.
type sorter struct {
	dir string

	mu sync.Mutex
	// store is nil until the first row.
	store   *state.Store
	unsaved int
}

func (r *run) sorter() *sorter {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &sorter{dir: r.folder("rows-" + strconv.Itoa(len(r.sorters)))}
	r.sorters = append(r.sorters, s)
	return s
}

// rowMark keeps rows apart from the store's own keys.
const rowMark = 'r'

// rowKey sorts by the text, which must not be the start of another, and then by the numbers.
func rowKey(text string, numbers ...int64) []byte {
	key := append([]byte{rowMark}, text...)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, uint64(n)^1<<63)
	}
	return key
}

// put deletes the row if value is nil.
func (s *sorter) put(key, value []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil {
		if s.store, err = state.Open(s.dir, state.Identity{Log: "rows"}); err != nil {
			return err
		}
	}
	if value == nil {
		s.store.Delete(key)
	} else {
		s.store.Set(key, value)
	}
	if s.unsaved += len(key) + len(value); s.unsaved < sorterBatchBytes {
		return nil
	}
	s.unsaved = 0
	return s.store.Commit(0)
}

// putRow stores a struct of plain fields.
func putRow(s *sorter, key []byte, row any) error {
	value, err := cbor.Marshal(row)
	if err != nil {
		return err
	}
	return s.put(key, value)
}

// eachRow visits all that putRow has stored.
func eachRow[Row any](ctx context.Context, s *sorter, visit func(Row) error) error {
	return s.each(ctx, "", func(_, value []byte) error {
		var row Row
		if err := cbor.Unmarshal(value, &row); err != nil {
			return err
		}
		return visit(row)
	})
}

// each visits the rows whose key starts with that text. The slices are good only during the call.
func (s *sorter) each(ctx context.Context, text string, visit func(key, value []byte) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil {
		return nil
	}
	from := rowKey(text)
	end := rowKey(text)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	s.store.Scan(from, end, func(key, value []byte) bool {
		if err = ctx.Err(); err == nil {
			err = visit(key[len(from):], value)
		}
		return err == nil
	})
	return errors.Join(err, s.store.Err())
}

func (s *sorter) close() error {
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}

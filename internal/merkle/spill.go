package merkle

import (
	"bufio"
	"crypto/sha256"
	"io"
	"os"
	"slices"
)

// spill is sorted runs of leaves, one after another in a file.
type spill struct {
	file *os.File
	runs []int
}

func (s *spill) write(sorted []digest) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "memvigil-root-"); err != nil {
			return err
		}
		// Where an open file can be unlinked, not even a kill leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	w := bufio.NewWriterSize(s.file, 1<<16)
	for i := range sorted {
		_, _ = w.Write(sorted[i][:]) // Flush reports it.
	}
	s.runs = append(s.runs, len(sorted))
	return w.Flush()
}

// run is being read: head is its least leaf that has not been visited.
type run struct {
	from io.Reader
	left int
	head digest
}

// merge visits the leaves of every run and those of sorted, least first.
func (s *spill) merge(sorted []digest, visit func(digest)) error {
	var open []*run // by head
	advance := func(r *run) error {
		if r.left--; r.left < 0 {
			return nil
		}
		_, err := io.ReadFull(r.from, r.head[:])
		at, _ := slices.BinarySearchFunc(open, r, func(a, b *run) int { return compare(a.head, b.head) })
		open = slices.Insert(open, at, r)
		return err
	}
	var offset int64
	for _, leaves := range s.runs {
		size := int64(leaves) * sha256.Size
		if err := advance(&run{from: bufio.NewReader(io.NewSectionReader(s.file, offset, size)), left: leaves}); err != nil {
			return err
		}
		offset += size
	}
	for len(open) > 0 || len(sorted) > 0 {
		if len(open) == 0 || len(sorted) > 0 && compare(sorted[0], open[0].head) < 0 {
			visit(sorted[0])
			sorted = sorted[1:]
			continue
		}
		least := open[0]
		open = slices.Delete(open, 0, 1)
		visit(least.head)
		if err := advance(least); err != nil {
			return err
		}
	}
	return nil
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// Package merkle computes a store's root from its rows, in any order.
//
//	leaf = SHA-256(0x00 || key || content hash)
//	node = SHA-256(0x01 || left || right)
//
// The leaves are sorted as bytes, and repeats are dropped. Each level pairs
// neighbours from the left, and an odd one out moves up unchanged, which gives
// the tree of RFC 6962. With no rows, the root is the SHA-256 of nothing.
package merkle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// maxLeaves is how many leaves are kept in memory: 32 MiB of them. Past it
// they go to a temporary file.
const maxLeaves = 1 << 20

const leafTag, nodeTag = 0x00, 0x01

type digest = [sha256.Size]byte

// Tree gathers rows. It is not safe for concurrent use.
type Tree struct {
	leaves []digest
	limit  int
	spill  spill
	input  []byte
	err    error
}

// New returns a tree with no rows. Close it after use.
func New() *Tree { return &Tree{limit: maxLeaves} }

// Add takes one row. Root reports a failure.
func (t *Tree) Add(key string, hash schemas.Hash) {
	if t.err != nil {
		return
	}
	t.input = append(append(append(t.input[:0], leafTag), key...), hash[:]...)
	if t.leaves = append(t.leaves, sha256.Sum256(t.input)); len(t.leaves) >= t.limit {
		slices.SortFunc(t.leaves, compare)
		t.err, t.leaves = t.spill.write(t.leaves), t.leaves[:0]
	}
}

// Root returns the root of the rows added so far.
func (t *Tree) Root() (string, error) {
	var f forest
	if t.err == nil {
		slices.SortFunc(t.leaves, compare)
		t.err = t.spill.merge(t.leaves, f.add)
	}
	if t.err != nil {
		return "", fmt.Errorf("sort the rows in a temporary file: %w", t.err)
	}
	root := f.root()
	return provenance.OwnRoot + hex.EncodeToString(root[:]), nil
}

// Close gives up the temporary file, if there is one.
func (t *Tree) Close() { t.spill.close() }

func compare(a, b digest) int { return bytes.Compare(a[:], b[:]) }

// forest holds the root of one full subtree for each bit set in count.
type forest struct {
	roots []digest
	count uint64
	last  digest
}

// add takes leaves in order.
func (f *forest) add(leaf digest) {
	if f.count > 0 && leaf == f.last {
		return
	}
	f.last, f.roots = leaf, append(f.roots, leaf)
	for n := f.count; n&1 == 1; n >>= 1 {
		f.join()
	}
	f.count++
}

func (f *forest) join() {
	left := len(f.roots) - 2
	input := [1 + 2*sha256.Size]byte{nodeTag}
	copy(input[1:], f.roots[left][:])
	copy(input[1+sha256.Size:], f.roots[left+1][:])
	f.roots = append(f.roots[:left], sha256.Sum256(input[:]))
}

func (f *forest) root() digest {
	if f.count == 0 {
		return sha256.Sum256(nil)
	}
	for len(f.roots) > 1 {
		f.join()
	}
	return f.roots[0]
}

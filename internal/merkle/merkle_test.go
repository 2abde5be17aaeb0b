package merkle

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

type row struct{ key, value string }

func rootOf(t *testing.T, limit int, rows []row) string {
	t.Helper()
	tree := New()
	defer tree.Close()
	tree.limit = limit
	for _, r := range rows {
		hash, err := schemas.HashJSON([]byte(strconv.Quote(r.value)))
		if err != nil {
			t.Fatal(err)
		}
		tree.Add(r.key, hash)
	}
	root, err := tree.Root()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// docs/operating/audits.md gives these roots. They were computed apart from this code.
func TestPinnedRoots(t *testing.T) {
	for want, rows := range map[string][]row{
		"mv1:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855": nil,
		"mv1:52ac3e3a630279b72defb1aabad679655cdfb9d35a026f73b1025a1a7338085b": {{"a", "one"}, {"b", "two"}, {"c", "three"}},
	} {
		if got := rootOf(t, maxLeaves, rows); got != want {
			t.Errorf("root of %v = %s, want %s", rows, got, want)
		}
	}
}

// levelByLevel is the construction as it is documented.
func levelByLevel(rows []row) string {
	var level []digest
	for _, r := range rows {
		hash := sha256.Sum256(fmt.Appendf(nil, "s%d:%s", len(r.value), r.value))
		level = append(level, sha256.Sum256(slices.Concat([]byte{0}, []byte(r.key), hash[:])))
	}
	slices.SortFunc(level, compare)
	for len(level) > 1 {
		var next []digest
		for pair := range slices.Chunk(level, 2) {
			if next = append(next, pair[0]); len(pair) == 2 {
				next[len(next)-1] = sha256.Sum256(slices.Concat([]byte{1}, pair[0][:], pair[1][:]))
			}
		}
		level = next
	}
	return fmt.Sprintf("mv1:%x", level[0])
}

func TestOrderRepeatsAndSpillingChangeNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	random := rand.New(rand.NewPCG(1, 2))
	var rows []row
	for n := range 70 {
		rows = append(rows, row{strconv.Itoa(n / 2), strconv.Itoa(n)})
		mixed := slices.Concat(rows, rows[:random.IntN(len(rows)+1)])
		random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
		for _, limit := range []int{1, 7, maxLeaves} {
			if got, want := rootOf(t, limit, mixed), levelByLevel(rows); got != want {
				t.Fatalf("%d rows, %d in memory: %s, want %s", len(rows), limit, got, want)
			}
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%d temporary files are left", len(left))
	}
}

func TestNoRootWhenRowsCannotBeSpilled(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	tree := New()
	defer tree.Close()
	tree.limit = 1
	tree.Add("a", schemas.Hash{1})
	if root, err := tree.Root(); err == nil {
		t.Errorf("got the root %s", root)
	}
}

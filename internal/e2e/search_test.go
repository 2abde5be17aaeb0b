package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// search looks for texts, as they are and in hex and base64.
type search struct {
	t *testing.T
	// forms has what each spelling is of.
	forms map[string]string
	// found has "what in where". tables counts the Pebble tables that were looked into.
	found  []string
	tables int
}

func newSearch(t *testing.T, texts ...string) *search {
	s := &search{t: t, forms: map[string]string{}}
	for _, text := range texts {
		digits := hex.EncodeToString([]byte(text))
		forms := []string{text, digits, strings.ToUpper(digits)}
		// Base64 spells a text in three ways, by where it begins. Only whole groups are the same wherever it stands.
		for skip := range 3 {
			groups := []byte(text[skip : len(text)-(len(text)-skip)%3])
			forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
		}
		for _, form := range forms {
			s.forms[form] = text
		}
	}
	return s
}

func (s *search) in(where string, data []byte) {
	for form, text := range s.forms {
		if at := bytes.Index(data, []byte(form)); at >= 0 {
			s.found = append(s.found, fmt.Sprintf("%q in %s: %q", text, where, data[max(at-200, 0):min(at+len(form)+50, len(data))]))
		}
	}
}

// wantNothing fails the test for what has been found.
func (s *search) wantNothing() {
	s.t.Helper()
	for _, found := range s.found[:min(len(s.found), 20)] {
		s.t.Errorf("found %s", found)
	}
	s.found = nil
}

// wantSomething shows that the search is not blind.
func (s *search) wantSomething(where string) {
	s.t.Helper()
	if len(s.found) == 0 {
		s.t.Errorf("nothing was found in %s, where it is", where)
	}
	s.found = nil
}

// ownTopics are all that any role writes.
func ownTopics() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(topology.Ingest.Writes, topology.Detector.Writes, topology.Reconciler.Writes))))
}

// inTopic returns how many records there are.
func (s *search) inTopic(log streams.Log, topic string) (records int) {
	s.t.Helper()
	count, err := log.Partitions(s.t.Context(), topic)
	must(s.t, err)
	for partition := range count {
		for batch := (streams.Batch{End: 1}); batch.Next < batch.End; records += len(batch.Records) {
			batch, err = log.Fetch(s.t.Context(), topic, partition, batch.Next, 0)
			must(s.t, err)
			for _, r := range batch.Records {
				all := slices.Concat(r.Key, r.Value)
				for _, h := range r.Headers {
					all = append(append(all, h.Key...), h.Value...)
				}
				s.in(topic, all)
			}
		}
	}
	return records
}

// tableMagic ends a Pebble table, whatever its file is called.
const tableMagic = "\xf0\x9f\xaa\xb3\xf0\x9f\xaa\xb3"

// inFiles looks at the names and the bytes of all under a path.
func (s *search) inFiles(root string) {
	s.t.Helper()
	must(s.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if s.in("a file's name", []byte(path)); err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if s.in(path, data); err != nil || !bytes.HasSuffix(data, []byte(tableMagic)) {
			return err
		}
		return s.inTable(path, data)
	}))
}

// inTable undoes the compression, and sees what has been overwritten or deleted too.
func (s *search) inTable(path string, data []byte) error {
	options := &pebble.Options{}
	options.EnsureDefaults()
	reading := options.MakeReaderOptions()
	reading.Mergers = sstable.Mergers{"memvigil.tally": pebble.DefaultMerger}
	table, err := sstable.NewMemReader(data, reading)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	rows, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	for row := rows.First(); row != nil; row = rows.Next() {
		value, _, err := row.Value(nil)
		must(s.t, err)
		s.in(path, slices.Concat(row.K.UserKey, value))
	}
	s.tables++
	return errors.Join(rows.Close(), table.Close())
}

func TestTheSearchFindsWhatIsThere(t *testing.T) {
	marker := rand.Text()
	s := newSearch(t, marker)
	for _, before := range []string{"", "a", "ab"} {
		text := []byte(before + marker + "z")
		for _, spelt := range []string{string(text), hex.EncodeToString(text), base64.StdEncoding.EncodeToString(text), base64.RawURLEncoding.EncodeToString(text)} {
			s.in("text", []byte(spelt))
			s.wantSomething(spelt)
		}
	}

	// The marker's halves come first, so that compression leaves only references to them.
	dir := t.TempDir()
	db, err := pebble.Open(dir, &pebble.Options{DisableWAL: true})
	must(t, err)
	value := marker[:13] + "-" + marker[13:] + "+" + marker + strings.Repeat(" ", 1000)
	must(t, errors.Join(db.Set([]byte("k"), []byte(value), pebble.NoSync), db.Flush(), db.Close()))
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	must(t, err)
	raw, err := os.ReadFile(tables[0])
	must(t, err)
	s.in("the compressed table", raw)
	s.wantNothing()
	s.inFiles(dir)
	s.wantSomething("a Pebble table")
}

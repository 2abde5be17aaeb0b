package postgres

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

// shelf is a keeper that has each key's last change.
type shelf struct{ extras sync.Map }

func (s *shelf) Keep(_ context.Context, events []*schemas.Event, extras extras) error {
	for _, e := range events {
		s.extras.Store(e.Key, extras[e])
	}
	return nil
}

func (*shelf) RestOf(columns map[string]*string) []byte {
	rest, _ := json.Marshal(columns)
	return rest
}

func TestValuesAreThereOnlyForAKeeper(t *testing.T) {
	r := enrolled(t)
	r.exec(`INSERT INTO memories VALUES ('plain', 'text')`)
	if e := r.expect(put("plain", `"text"`))[0]; e.Value != nil {
		t.Fatalf("got the value %s", e.Value)
	}
	r.pause()
	kept := new(shelf)
	r.keeper, r.limits.transactionRows = kept, 10
	r.start()
	r.exec(`INSERT INTO memories SELECT n, 'text ' || n || repeat('x', 9000), 'meta ' || n FROM generate_series(1, 50) n`,
		`UPDATE memories SET id = 'moved', hits = 1 WHERE id = '50'`)
	events := r.news()
	for _, e := range events {
		if e.Op == schemas.OpPut && hashOf(string(e.Value)) != e.Hash {
			t.Fatalf("%s has the value %.20s", e.Key, e.Value)
		}
	}
	for key, want := range map[string]string{"1": `"hits":null,"id":"1","meta":"meta 1"}`, "moved": `xx","hits":"1","id":"moved","meta":"meta 50"}`} {
		extra, _ := kept.extras.Load(key)
		if rest := string(extra.(Extra).Rest); len(events) != 52 || !strings.HasSuffix(rest, want) {
			t.Fatalf("of %d events, %s has %s", len(events), key, rest)
		}
	}
}

func TestASpillHoldsNoText(t *testing.T) {
	s, err := openSpill(filepath.Join(t.TempDir(), "spill"), true)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	const text = `"zq-private"`
	e := &schemas.Event{Type: schemas.TypeChange, Store: "mem", Key: "k", Hash: hashOf(text), Value: []byte(text)}
	if err := s.put(e, 1, Extra{Rest: []byte(text)}); err != nil || s.db.Flush() != nil {
		t.Fatal(err)
	}
	tables := 0
	err = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			t.Errorf("%s has the text", path)
		} else if strings.HasSuffix(path, ".sst") {
			tables++
		}
		return err
	})
	if err != nil || tables == 0 {
		t.Fatalf("%d tables: %v", tables, err)
	}
}

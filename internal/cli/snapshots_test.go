package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/state"
)

func TestSnapshotsListsAndVerifies(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	dir, id := t.TempDir(), state.Identity{Log: "log", Topic: "memvigil.events", Partitions: 1}
	file := filepath.Join(dir, "memvigil.yaml")
	must(os.WriteFile(file, []byte("partitions: 1\nsnapshots: {dir: kept}\n"), 0o600))
	want := func(verify bool, line string, fails bool) {
		t.Helper()
		var out bytes.Buffer
		c := Snapshots{Verify: verify, Settings: Settings{Place: Place{Config: file}}}
		if err := c.Run(t.Context(), &Console{Out: &out, Err: &out}); (err != nil) != fails || !strings.Contains(out.String(), line) {
			t.Fatalf("%v\n%s", err, &out)
		}
	}
	want(false, "partition 0 has no usable snapshot", false)
	want(true, "partition 0 has no usable snapshot", true)

	store, err := state.Open(filepath.Join(dir, "state"), id)
	must(err)
	must(store.Commit(7))
	saver := snapshot.Saver{Shelf: &snapshot.Shelf{Bucket: snapshot.Folder(filepath.Join(dir, "kept")), Identity: id}}
	m, _, err := saver.Save(t.Context(), store, filepath.Join(dir, "scratch"))
	must(errors.Join(err, store.Close()))
	want(false, "offset 7          complete", false)
	want(true, "verified", false)

	table := m.Files[slices.IndexFunc(m.Files, func(f snapshot.File) bool { return strings.HasSuffix(f.Name, ".sst") })]
	must(os.WriteFile(filepath.Join(dir, "kept", id.Topic, "0", "files", m.Writer, table.SHA256), make([]byte, table.Size), 0o600))
	want(true, table.Name+" fails its checksum", true)
}

package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/state"
)

// frozen is a bucket whose user is paused before it writes a manifest.
type frozen struct {
	Bucket
	meanwhile func()
}

func (f *frozen) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if strings.Contains(name, "/manifests/") && f.meanwhile != nil {
		f.meanwhile()
	}
	return f.Bucket.Put(ctx, name, content, size)
}

// age makes all that is in a folder older than quietFor.
func age(t *testing.T, f Folder) {
	objects, err := f.List(t.Context(), identity.Topic)
	check(t, err)
	for _, o := range objects {
		check(t, os.Chtimes(filepath.Join(string(f), o.Name), time.Time{}, time.Now().Add(-2*quietFor)))
	}
}

func TestASecondOwnerDoesNotCollectWhatIsBeingBuiltOn(t *testing.T) {
	folder := Folder(t.TempDir())
	slow := &frozen{Bucket: folder}
	first, second := newOwner(t, slow, identity), newOwner(t, folder, identity)
	first.save(1, 1000)
	first.save(2, 10)
	age(t, folder)
	slow.meanwhile = func() {
		for next := range int64(4) {
			second.save(3+next, 10)
		}
	}
	first.save(10, 10)
	wantLoadable(t, folder, 10, 6)
}

func TestAZombieHarmsNoSnapshotAndItsFilesGo(t *testing.T) {
	folder := Folder(t.TempDir())
	slow := &frozen{Bucket: folder}
	zombie, heir := newOwner(t, slow, identity), newOwner(t, folder, identity)
	zombie.save(1, 1000)
	slow.meanwhile = func() {
		age(t, folder)
		for next := range int64(4) {
			heir.save(3+next, 10)
		}
		entries, err := os.ReadDir(filepath.Join(string(folder), heir.path("files")))
		if check(t, err); len(entries) != len(heir.writers) {
			t.Errorf("there are files of %d writers", len(entries))
		}
	}
	zombie.save(10, 10)
	wantLoadable(t, folder, 6, 5)
	slow.meanwhile = nil
	zombie.save(11, 10)
	wantLoadable(t, folder, 11, 6)
}

func TestPruningLeavesWhatIsNotItsOwn(t *testing.T) {
	folder, elsewhere := Folder(t.TempDir()), identity
	elsewhere.Log = "another"
	foreign, o := newOwner(t, folder, elsewhere), newOwner(t, folder, identity)
	foreign.save(1, 10)
	foreign.save(100, 10)
	strangers := map[string][]byte{
		o.path("manifests", pinnedName):                              sealed(`{"format":2}`),
		o.path("files", "00000000000000aa", strings.Repeat("a", 64)): nil,
		o.path("files", "notes.txt"):                                 nil,
		o.path("manifests", "notes.txt"):                             nil,
	}
	for name, text := range strangers {
		check(t, folder.Put(t.Context(), name, bytes.NewReader(text), 0))
	}
	age(t, folder)
	for next := range int64(4) {
		o.save(10+next, 10)
	}
	refusals := wantLoadable(t, folder, 13, 12)
	if len(refusals) != 3 || !errors.Is(refusals[0], state.ErrForeign) || !errors.Is(refusals[1], state.ErrNewer) {
		t.Fatal(refusals)
	}
	for name := range strangers {
		_, err := os.Stat(filepath.Join(string(folder), name))
		check(t, err)
	}
	all, err := foreign.List(t.Context())
	check(t, err)
	check(t, errors.Join(foreign.Verify(t.Context(), all[0]), foreign.Verify(t.Context(), all[len(all)-1])))
}

package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/state"
)

func TestSnapshotsSendOnlyWhatIsNewAndLeaveNothingBehind(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b Bucket) {
		o := newOwner(t, b, identity)
		for next, size := range []int{1 << 20, 10, 10, 10, 10} {
			m, sent := o.save(int64(next+1), size)
			if whole := next < len(o.writers); m.Bytes() < 1<<20 || whole != (sent > 100<<10) {
				t.Fatalf("snapshot %d sent %d of %d bytes", next+1, sent, m.Bytes())
			}
		}
		wantLoadable(t, b, 5, 4)
		all, files, err := o.survey(t.Context())
		check(t, err)
		for _, snap := range all {
			for _, f := range snap.Manifest.Files {
				delete(files, o.object(snap.Manifest, f))
			}
			delete(files, o.path("files", snap.Manifest.Writer, "alive"))
		}
		if len(files) > 0 {
			t.Fatalf("nothing needs %v", files)
		}
	})
}

func TestDamageCostsOneSnapshotAndIsNotBuiltOn(t *testing.T) {
	half := func(text []byte) []byte { return text[:len(text)/2] }
	for name, damage := range map[string]func(*owner, Manifest){
		"a changed file":   func(o *owner, m Manifest) { rewrite(o.t, o.Bucket, o.object(m, largest(m)), flip) },
		"a short file":     func(o *owner, m Manifest) { rewrite(o.t, o.Bucket, o.object(m, largest(m)), half) },
		"a missing file":   func(o *owner, m Manifest) { check(o.t, o.Bucket.Delete(o.t.Context(), o.object(m, largest(m)))) },
		"a short manifest": func(o *owner, m Manifest) { rewrite(o.t, o.Bucket, o.path("manifests", m.name()), half) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachBucket(t, func(t *testing.T, b Bucket) {
				o := newOwner(t, b, identity)
				o.save(1, 100<<10)
				m, _ := o.save(2, 10)
				damage(o, m)
				if refusals := wantLoadable(t, b, 1); len(refusals) != 1 || !errors.Is(refusals[0], ErrDamaged) {
					t.Fatal(refusals)
				}
				all, err := o.List(t.Context())
				check(t, err)
				if err := o.Verify(t.Context(), all[0]); !errors.Is(err, ErrDamaged) {
					t.Fatal(err)
				}
				o.save(3, 10)
				wantLoadable(t, b, 3, 1)
				o.save(4, 10)
				if refusals := wantLoadable(t, b, 4, 3); len(refusals) > 0 {
					t.Fatal(refusals)
				}
			})
		})
	}
}

func TestDamagedStateGetsIntoNoSnapshot(t *testing.T) {
	dir := t.TempDir()
	store, err := state.Open(dir, identity)
	check(t, err)
	defer store.Close()
	store.Set([]byte("row"), make([]byte, 100<<10))
	check(t, errors.Join(store.Commit(1), store.Flush()))
	tables, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	rewrite(t, Folder(dir), filepath.Base(tables[0]), flip)
	s := &Saver{Shelf: &Shelf{Bucket: Folder(t.TempDir()), Identity: identity}}
	if _, _, err := s.Save(t.Context(), store, filepath.Join(t.TempDir(), "scratch")); !errors.Is(err, state.ErrDamaged) || !errors.Is(store.Err(), state.ErrDamaged) {
		t.Fatalf("the snapshot: %v; the store: %v", err, store.Err())
	}
	wantLoadable(t, s.Bucket)
}

const (
	pinnedName = "0000000000000000007-00000000000000aa"
	pinned     = `{"format":1,"state_format":1,"identity":{"log":"log","topic":"events","partition":1,"partitions":4},` +
		`"position":{"next":7,"last":6,"sum":"99"},"taken":"2026-01-02T03:04:05Z","writer":"00000000000000aa",` +
		`"files":[{"name":"000004.sst","size":0,"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]}`
)

func sealed(line string) []byte {
	return fmt.Appendf(nil, "%s\n%x\n", line, sha256.Sum256([]byte(line)))
}

func TestTheManifestIsPinnedAndChecked(t *testing.T) {
	m, err := decodeManifest(pinnedName, sealed(pinned))
	check(t, err)
	if text, err := m.encode(); err != nil || string(text) != string(sealed(pinned)) {
		t.Fatalf("%s %v", text, err)
	}
	for _, edit := range [][2]string{
		{"000004.sst", "../000004.sst"}, {"000004.sst", "/000004.sst"}, {"000004.sst", `..\\000004.sst`}, {"000004.sst", `000004.sst\n`},
		{"000004.sst", ""}, {`"e3b0`, `"../0`}, {`"size":0`, `"size":-1`}, {`"next":7`, `"next":8`}, {`"last":6`, `"last":9`},
		{"00000000000000aa", "../../2/files/aa"}, {`"format":1`, `"format":0`}, {"{", "["},
	} {
		if _, err := decodeManifest(pinnedName, sealed(strings.Replace(pinned, edit[0], edit[1], 1))); !errors.Is(err, ErrDamaged) {
			t.Errorf("with %s: %v", edit[1], err)
		}
	}
	if _, err := decodeManifest(pinnedName, sealed(`{"format":2,"files":{}}`)); !errors.Is(err, state.ErrNewer) || !strings.Contains(err.Error(), "upgrade") {
		t.Fatal(err)
	}
}

func TestAFolderFollowsNoLinkOutOfItself(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(dir, "events")))
	if err := Folder(dir).Put(t.Context(), "events/x", strings.NewReader("x"), 1); err == nil {
		t.Fatal("it wrote outside")
	}
}

func TestS3SaysWhatIsWrongAndKeepsItsKey(t *testing.T) {
	t.Parallel()
	good := s3Config(t)
	noKey, badKey, noBucket := good, good, good
	noKey.SecretKey, badKey.SecretKey, noBucket.Bucket = "", "not-the-secret-key", "no-such-bucket"
	if _, err := openS3(noKey); err == nil || !strings.Contains(err.Error(), "MEMVIGIL_SNAPSHOTS_S3_SECRET_KEY") {
		t.Error(err)
	}
	b, err := openS3(badKey)
	check(t, err)
	if _, err = (&Shelf{Bucket: b, Identity: identity}).List(t.Context()); err == nil || Unusable(err) || strings.Contains(err.Error(), badKey.SecretKey) {
		t.Error(err)
	}
	b, err = openS3(noBucket)
	check(t, err)
	if _, err = (&Shelf{Bucket: b, Identity: identity}).List(t.Context()); err == nil || !strings.Contains(err.Error(), noBucket.Bucket) {
		t.Error(err)
	}
}

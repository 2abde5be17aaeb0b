package vault

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/config"
)

var update = flag.Bool("update", false, "write the fixture of the present format, if there is none")

func TestNothingCanBeReadFromTheFolder(t *testing.T) {
	r := newRig(t)
	v := valueOf("../patient/ångström\xff", "the diagnosis")
	v.Rest = []byte("the vectors")
	must(t, errors.Join(r.Put(v), r.Keep(Evidence{"write-one", v}, Evidence{"absent", Value{Store: "mem", Key: v.Key}})))
	r.eachFile(func(path string, mode fs.FileMode, data []byte) {
		for _, secret := range []string{"patient", "diagnosis", "vectors", "write-one", v.Hash.String()[:16], string(v.Hash[:8])} {
			if strings.Contains(path+string(data), secret) || mode != 0o600 {
				t.Errorf("%s, with mode %v, shows %q", path, mode, secret)
			}
		}
	})
	got, err := r.another().Get("mem", v.Key, v.Hash)
	found, err2 := r.Evidence("mem", v.Key, "write-one")
	none, err3 := r.Evidence("mem", v.Key, "absent")
	if must(t, errors.Join(err, err2, err3)); !reflect.DeepEqual(got, v) || !reflect.DeepEqual(found, v) || none.Value != nil {
		t.Fatalf("got %+v, %+v and %+v", got, found, none)
	}
	if _, err := r.Get("other", v.Key, v.Hash); !errors.Is(err, ErrNotFound) {
		t.Fatalf("another store: %v", err)
	}
	if v.Value = []byte(`"else"`); r.Put(v) == nil {
		t.Fatal("a value with the wrong hash was put")
	}
}

func TestDamageIsAnErrorAndStopsNoWrite(t *testing.T) {
	r := newRig(t)
	must(t, r.Put(valueOf("k", "good"), valueOf("other", "good")))
	whole, err := os.ReadFile(r.pathOf("k"))
	moved, err2 := os.ReadFile(r.pathOf("other"))
	must(t, errors.Join(err, err2))
	damaged := [][]byte{nil, whole[:bodyAt], whole[:len(whole)-1], moved}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, flipped)
	}
	for i, file := range damaged {
		must(t, os.WriteFile(r.pathOf("k"), file, 0o600))
		if _, err := r.Get("mem", "k", hashOf("good")); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), r.pathOf("k")) {
			t.Fatalf("damage %d: %v", i, err)
		}
	}
	if s, err := r.Status(t.Context()); s.Damaged != 1 || s.Stores["mem"].Keys != 1 || !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %+v, %v", s, err)
	}
	r.write("new")
	r.has("new")
}

func TestProcessesLoseNoneOfEachOthersWrites(t *testing.T) {
	r := newRig(t)
	var group errgroup.Group
	for writer := range 4 {
		v := r.another()
		for part := range 4 {
			group.Go(func() error {
				var found []Evidence
				for key := range 50 {
					found = append(found, Evidence{fmt.Sprint(writer, part), valueOf("p/"+strconv.Itoa(key), "found")})
				}
				return v.Keep(found...)
			})
		}
	}
	must(t, errors.Join(group.Wait(), r.Put(valueOf("q", "other"))))
	var keys []string
	must(t, r.Keys("mem", "p/", func(page []string) error { keys = append(keys, page...); return nil }))
	if erased, err := r.Erase("mem", keys...); len(keys) != 50 || erased != 50*16 || err != nil {
		t.Fatalf("%d keys had %d pieces: %v", len(keys), erased, err)
	}
}

func TestALostFolderIsNoEmptyVault(t *testing.T) {
	r := newRig(t)
	r.write("good")
	must(t, os.Rename(r.dir, r.dir+".away"))
	_, err := r.Get("mem", "k", hashOf("good"))
	for _, err := range []error{err, r.Probe(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "lost its header") {
			t.Fatalf("got %v", err)
		}
	}
	must(t, os.Rename(r.dir+".away", r.dir))
	r.has("good")
}

// A vault outlives upgrades, so the fixture of a format never changes.
func TestFormatOne(t *testing.T) {
	r := newRig(t)
	fixture := filepath.Join("testdata", "format"+strconv.Itoa(format))
	good := valueOf("k", "good")
	good.Rest = []byte("rest")
	if *update {
		r.send(valued("forgotten"), forgets("f"))
		r.write("good")
		_, err := r.Attach(t.Context(), "mem", true, Capture{Key: "k", Hash: good.Hash, Rest: good.Rest, At: 1})
		must(t, errors.Join(err, r.Keep(Evidence{"w1", good})))
		must(t, os.CopyFS(fixture, os.DirFS(filepath.Dir(r.dir))))
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	r.cfg = config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "key")}
	r.Vault = r.another()
	found, err := r.Evidence("mem", "k", "w1")
	r.send(change("forgotten"), forgets("f"), intent("x", `"writer":"other"`), ack("x"))
	r.wait(2 * month)
	r.lacks("forgotten")
	if got, err2 := r.Get("mem", "k", good.Hash); !reflect.DeepEqual(got, good) || !reflect.DeepEqual(found, good) {
		t.Fatalf("got %+v, %v and %+v, %v", got, err2, found, err)
	}

	path := filepath.Join(r.dir, headerFile)
	newer, err := os.ReadFile(path)
	must(t, err)
	newer[len(magic)]++
	must(t, os.WriteFile(path, newer, 0o600))
	if _, err := Open(r.cfg); !errors.Is(err, errFormat) {
		t.Fatalf("a newer format: %v", err)
	}
}

func BenchmarkKeepTenThousand(b *testing.B) {
	var found []Evidence
	for i := range 10_000 {
		found = append(found, Evidence{"w", valueOf(strconv.Itoa(i), strings.Repeat("x", 500))})
	}
	for b.Loop() {
		cfg := config.Vault{Dir: b.TempDir(), KeyFile: filepath.Join(b.TempDir(), "key")}
		must(b, Init(cfg))
		v := newVault(cfg)
		for batch := range slices.Chunk(found, 200) {
			must(b, v.Keep(batch...))
		}
	}
}

package vault

import (
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
)

func (r *rig) fill(n int) (values []Value) {
	for i := range n {
		values = append(values, valueOf(strconv.Itoa(i), "value"))
	}
	must(r.t, r.Put(values...))
	return values
}

func (r *rig) wantOneKey(old key, values []Value) {
	r.t.Helper()
	keys, err := readKeys(r.keyFile)
	if err != nil || len(keys) != 1 || keys[0] == old {
		r.t.Fatalf("the file has %d keys: %v", len(keys), err)
	}
	r.eachFile(func(path string, _ fs.FileMode, data []byte) {
		if len(data) > 0 && keyID(data[idAt:]) != keys[0].id() {
			r.t.Fatalf("%s is under another key", path)
		}
	})
	for _, v := range values {
		_, err := r.Get(v.Store, v.Key, v.Hash)
		must(r.t, err)
	}
}

func (r *rig) key() key {
	keys, err := readKeys(r.keyFile)
	must(r.t, err)
	return keys[0]
}

func (r *rig) refuses(text []byte, want string) {
	r.t.Helper()
	must(r.t, os.WriteFile(r.keyFile, text, 0o600))
	if _, err := Open(r.cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		r.t.Fatalf("got %v, want %q", err, want)
	}
}

func TestRotationBesideARunningProcess(t *testing.T) {
	r := newRig(t)
	values, old := r.fill(450), r.key()
	ctx, done := context.WithCancel(t.Context())
	var group errgroup.Group
	group.Go(func() (err error) {
		for i := 0; ctx.Err() == nil && err == nil; i++ {
			v := values[i%450]
			_, err = r.Get(v.Store, v.Key, v.Hash)
			values = append(values, valueOf("new"+strconv.Itoa(i), "value"))
			err = errors.Join(err, r.Put(values[len(values)-1]))
		}
		return err
	})
	_, err := r.another().Rotate(ctx)
	done()
	must(t, errors.Join(err, group.Wait()))
	r.wantOneKey(old, values)
	r.refuses(keyText(old), "is the wrong key file")
}

func TestAnInterruptedRotationGoesOn(t *testing.T) {
	r := newRig(t)
	values, old := r.fill(10), r.key()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := r.Rotate(stopped); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	r.write("meanwhile")
	if s, err := r.Status(t.Context()); !s.Rotating || s.OldFiles != 11 || err != nil {
		t.Fatalf("got %+v, %v", s, err)
	}
	both, err := readKeys(r.keyFile)
	must(t, err)
	r.refuses(keyText(both[1]), "until its rotation is finished")
	must(t, os.WriteFile(r.keyFile, keyText(both...), 0o600))
	if done, err := r.Rotate(t.Context()); done.Key != both[1].id().String() || done.Files != 11 || err != nil {
		t.Fatalf("got %+v, %v", done, err)
	}
	r.wantOneKey(old, values)
}

func TestKeyFiles(t *testing.T) {
	r := newRig(t)
	r.write("good")
	k := r.key()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(keyText(k))
	must(t, err)
	for _, text := range []string{
		string(wide), "\ufeff" + strings.ReplaceAll(string(keyText(k)), "\n", " \r\n"), base64.StdEncoding.EncodeToString(k[:]),
	} {
		must(t, os.WriteFile(r.keyFile, []byte(text), 0o600))
		r.has("good")
	}
	if err := Init(r.cfg); err == nil || r.key() != k {
		t.Fatalf("a second init: %v", err)
	}
	r.refuses(nil, "holds no key")
	r.refuses([]byte("\nhunter2\n"), "key:2: a vault key is 32 bytes")
	r.refuses(keyText(newKey()), "is the wrong key file")
	must(t, os.Remove(r.keyFile))
	if err := Init(r.cfg); err == nil || !strings.Contains(err.Error(), "is a vault already") {
		t.Fatalf("an init after the key was lost: %v", err)
	}
}

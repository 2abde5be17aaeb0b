package state

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestAFullDiskFailsCommitsInsteadOfStallingThem(t *testing.T) {
	var full atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") {
			return syscall.ENOSPC
		}
		return nil
	}))
	s, err := OpenOn(fs, "state", identity, Small)
	check(t, err)
	check(t, errors.Join(s.Commit(1), s.Flush()))
	full.Store(true)
	const far = 1000
	for err == nil && s.Next() < far {
		s.Set(fmt.Append(nil, s.Next()), make([]byte, 4096))
		err = s.Commit(s.Next() + 1)
	}
	if !DiskFull(err) || !DiskFull(s.Flush()) {
		t.Fatalf("at %d: %v", s.Next(), err)
	}
	check(t, s.Close())
	full.Store(false)
	s = mustOpen(t, fs)
	if s.Next() != 1 {
		t.Fatalf("reopened at %d", s.Next())
	}
	check(t, s.Close())
}

func TestStateThatIsInUseIsNotCalledDamaged(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, identity)
	check(t, err)
	defer s.Close()
	if _, err := Open(dir, identity); err == nil || errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

package reconcile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/state"
)

func TestAFullDiskLeavesTheWorkToTheOtherUntilThereIsRoom(t *testing.T) {
	r := newRig(t)
	var freed atomic.Bool
	full := New(r.topology, t.TempDir(), prometheus.NewRegistry())
	full.OpenState = func(dir string, id state.Identity) (*state.Store, error) {
		if !freed.Load() {
			return nil, syscall.ENOSPC
		}
		return state.Open(dir, id)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- full.Run(ctx) }()
	defer func() { cancel(); must(t, <-done) }()
	eventually(t, "it says why it waits", func() bool { return strings.Contains(fmt.Sprint(full.Ready()), "is full") })

	other, stop := r.start(t.TempDir())
	r.send(r.finding("a", true))
	r.settle()
	eventually(t, "the other has every partition", func() bool { return len(other.local()) == r.topology.Partitions })
	must(t, stop())

	freed.Store(true)
	r.send(r.cleared("a"))
	r.settle()
	r.wantHolds("+a", "-a")
}

func TestDamagedStateIsRecomputed(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.send(r.finding("a", true))
	role, stop := r.start(dir)
	r.settle()
	must(t, stop())
	tables, _ := filepath.Glob(filepath.Join(role.folder(used), "*.sst"))
	if len(tables) == 0 {
		t.Fatal("there is no table to damage")
	}
	for _, table := range tables {
		must(t, os.Truncate(table, 10))
	}
	r.send(r.cleared("a"))
	r.start(dir)
	r.settle()
	r.wantHolds("+a", "-a")
}

func TestItPrefersThePartitionsThatItHasStateFor(t *testing.T) {
	role := New(newRig(t).topology, t.TempDir(), prometheus.NewRegistry())
	for _, name := range []string{"2", "7", "plans"} {
		must(t, os.Mkdir(filepath.Join(role.dir, name), 0o700))
	}
	if got := role.local(); !slices.Equal(got, []int{2}) {
		t.Errorf("got %v", got)
	}
}

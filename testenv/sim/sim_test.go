package sim

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// Each seed begins with a collection, and its goroutines take turns.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(1 << 30)
	runtime.GOMAXPROCS(1)
	os.Exit(m.Run())
}

// play keeps the vault in memory where it can, since its syncs would take most of the time.
func play(t *testing.T, seed uint64, broken sabotage) result {
	scratch, err := os.MkdirTemp("/dev/shm", "memvigil-sim-")
	if err != nil {
		scratch = t.TempDir()
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	return run(t, seed, scratch, broken)
}

// report gives the whole story only when one seed was asked for.
func report(t *testing.T, seed uint64, r result) {
	for _, v := range r.violations {
		if *seeds > 1 {
			v.detail, _, _ = strings.Cut(v.detail, "\n")
		}
		t.Errorf("seed %d: %s: %s", seed, v.check, v.detail)
	}
}

var wanted = []string{
	"histories: honest", "repairs", "reads of planted content", "work: compactions", "work: rebuilds",
	"faults: gaps", "faults: lost replies", "faults: outages", "faults: power losses", "faults: repeated feeds",
	"faults: stalled repairs", "faults: wiped disks", "faults: writes during a repair", "faults: zombies",
	"attacks: " + overwrite + ": " + found, "attacks: " + remove + ": " + found, "attacks: " + replay + ": " + found,
	"attacks: " + poison + ": " + found, "attacks: " + forgeMirror + ": " + found, "attacks: " + forgeIndex + ": " + found,
}

func TestSeeds(t *testing.T) {
	counts := map[string]int{}
	for seed := *first; seed < *first+*seeds; seed++ {
		r := play(t, seed, sabotage{})
		if report(t, seed, r); *seeds == 1 {
			t.Logf("%+v", r.traits)
		}
		for name, n := range r.counts {
			counts[name] += n
		}
		for _, v := range r.violations {
			counts["violations: "+v.check]++
		}
	}
	// A history that lacked its faults and attacks would pass for nothing.
	for _, name := range wanted {
		if counts[name] == 0 && *seeds >= 300 {
			t.Errorf("no seed had %q", name)
		}
	}
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%9d %s", counts[name], name)
	}
	t.Logf("%d seeds from %d:%s", *seeds, *first, table.String())
}

package detector

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/topology"
)

func (r *rig) corrupt(path string) {
	text, err := os.ReadFile(path)
	r.must(err)
	for i := 0; i < len(text); i += 16 {
		text[i] ^= 0x55
	}
	r.must(os.WriteFile(path, text, 0o600))
}

// history leaves a stopped detector's folder, and at least two snapshots.
func (r *rig) history() (dir string) {
	dir = r.TempDir()
	r.write(time.Hour, 500)
	p := r.start(dir)
	r.awaitSnapshot()
	r.write(time.Hour, 10)
	r.awaitSnapshot()
	p.stop()
	return dir
}

func TestANewOwnerSkipsADamagedSnapshotAndReplaysOnlyTheRest(t *testing.T) {
	r := newRig(t)
	r.history()
	all := r.list()
	r.corrupt(r.largestObject(all[0]))
	p := r.start(r.TempDir())
	r.wantMemory()
	_, end := r.bounds()
	if judged := p.metric("detector_events_total"); judged > float64(end-all[1].Offset) ||
		p.metric("snapshots_skipped_total") != 1 || p.metric("snapshots_loaded_total") != 1 {
		t.Fatalf("it judged %v of %d events, and skipped %v snapshots", judged, end, p.metric("snapshots_skipped_total"))
	}
	if !slices.Equal(p.local(), []int{0}) {
		t.Fatalf("it prefers %v", p.local())
	}
}

func TestLocalStateIsKeptUnlessASnapshotIsWellAhead(t *testing.T) {
	r := newRig(t)
	old := r.history()
	for keys, wantLoaded := range []float64{0, 1} {
		other := r.start(r.TempDir())
		r.write(time.Hour, 1+keys*nearEnd)
		r.awaitSnapshot()
		other.stop()
		p := r.start(old)
		r.wantMemory()
		if loaded := p.metric("snapshots_loaded_total"); loaded != wantLoaded {
			t.Fatalf("it loaded %v snapshots, not %v", loaded, wantLoaded)
		}
		p.stop()
	}
}

func TestDamagedStateIsSetAsideAndRecovered(t *testing.T) {
	for _, files := range []string{"*.sst", "MANIFEST-*"} {
		t.Run(files, func(t *testing.T) {
			r := newRig(t)
			dir := r.history()
			paths, _ := filepath.Glob(filepath.Join(dir, "0", files))
			for _, path := range paths {
				r.corrupt(path)
			}
			p := r.start(dir)
			r.wantMemory()
			if _, err := os.Stat(filepath.Join(dir, "0"+damagedSuffix)); err != nil || p.metric("snapshots_loaded_total") != 1 {
				t.Fatalf("%v, and %v snapshots loaded", err, p.metric("snapshots_loaded_total"))
			}
		})
	}
}

func TestStateThatIsWipedWhileInUseIsRecovered(t *testing.T) {
	r := newRig(t)
	dir := r.history()
	p := r.start(dir)
	r.wantMemory()
	r.awaitSnapshot()
	r.must(os.Rename(dir, filepath.Join(r.TempDir(), "gone")))
	r.write(time.Hour, 10)
	r.await("a recovery", func() bool { return p.metric("snapshots_loaded_total") == 1 })
	r.wantMemory()
}

func TestANewerSnapshotIsRefused(t *testing.T) {
	r := newRig(t)
	r.history()
	const line = `{"format":2}`
	name := filepath.Join(r.snapshots.Dir, r.top.Name(topology.Events), "0", "manifests", fmt.Sprintf("%019d-%016x", 1<<20, 1))
	r.must(os.WriteFile(name, fmt.Appendf(nil, "%s\n%x\n", line, sha256.Sum256([]byte(line))), 0o600))
	r.start(r.TempDir()).wantRefusal("format 2", "upgrade memvigil")
}

func TestStateOfAnotherLogIsRefusedAndItsSnapshotsAreSkipped(t *testing.T) {
	r := newRig(t)
	dir, was := r.history(), r.identity()
	again := embeddedRig(t)
	again.top.Prefix, again.snapshots, again.seq = r.top.Prefix, r.snapshots, 0
	again.declare()
	again.start(dir).wantRefusal("memvigil migrate", "docs/operating/moving.md")

	// As if the topic had been deleted and made again on the same cluster.
	r.must(state.Rebind(filepath.Join(dir, "0"), was, again.identity()))
	again.start(dir).wantRefusal("ends at 2", "made again")
	again.write(time.Hour, 600)
	again.start(dir).wantRefusal("not the record that it judged", "made again")

	p := again.start(r.TempDir())
	again.wantMemory()
	if p.metric("snapshots_skipped_total") < 2 || p.metric("snapshots_loaded_total") != 0 {
		t.Fatalf("it skipped %v snapshots", p.metric("snapshots_skipped_total"))
	}
}

func TestFailingSnapshotsShowAndStopNothing(t *testing.T) {
	r := newRig(t)
	r.snapshots.Dir = filepath.Join(r.snapshots.Dir, "blocked")
	r.must(os.WriteFile(r.snapshots.Dir, nil, 0o600))
	r.write(time.Hour, 10)
	p := r.start(r.TempDir())
	r.wantMemory()
	r.await("failures", func() bool {
		return p.metric("snapshot_failures_total") > loadTries && p.metric("snapshot_age_seconds") > 1
	})
	r.must(p.Ready())
	r.must(os.Remove(r.snapshots.Dir))
	r.awaitSnapshot()
	r.await("the age to fall", func() bool { return p.metric("snapshot_age_seconds") < 1 })
}

func TestEventsAloneMakeASnapshotDue(t *testing.T) {
	r := newRig(t)
	r.snapshots.Every, r.snapshots.EveryEvents = time.Hour, 100
	r.write(time.Hour, 40)
	r.start(r.TempDir())
	r.awaitSnapshot()
}

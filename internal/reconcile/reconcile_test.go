package reconcile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

func TestAHoldLastsFromItsFindingToItsCleared(t *testing.T) {
	r := newRig(t)
	opened, warning, closed := r.finding("a", true), r.finding("warning", false), r.cleared("a")
	r.send(opened, warning, closed, r.cleared("warning"), r.cleared("a"))
	r.start(t.TempDir())
	r.settle()

	r.wantHolds("+a", "-a")
	keys, holds := read[*schemas.Hold](r, topology.Quarantine, used)
	for i, cause := range []*schemas.Verdict{opened, closed} {
		if keys[i] != "a" || holds[i].Origin != cause.Origin || holds[i].Verdict.ID != cause.ID {
			t.Errorf("hold %q %+v does not carry %+v", keys[i], holds[i], cause)
		}
	}
	action := func(name string, v *schemas.Verdict) *schemas.Action {
		return &schemas.Action{
			ID: fmt.Sprint(name, "-", v.ID, "-", v.Origin.Offset), At: v.At, Action: name, Outcome: "done", Reason: "divergence", Actor: "reconciler",
			Finding: "a", Store: "mem", Key: "key-a", Origin: v.Origin,
		}
	}
	if _, got := read[*schemas.Action](r, topology.Actions, used); !reflect.DeepEqual(got, []*schemas.Action{action("hold", opened), action("release", closed)}) {
		t.Errorf("actions: %+v", got)
	}
}

func TestAZombiesRepeatsChangeNothingEvenAfterARestart(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	a, endOfA, b := r.finding("a", true), r.cleared("a"), r.finding("b", true)
	r.send(a, endOfA, a, b)
	_, stop := r.start(dir)
	r.settle()
	must(t, stop())

	r.send(a, b, r.cleared("b"))
	r.start(dir)
	r.settle()
	r.wantHolds("+a", "-a", "+b", "-b")
}

func TestANewOwnerRecomputesInSilence(t *testing.T) {
	r, first := newRig(t), t.TempDir()
	for i, dir := range []string{first, t.TempDir(), first} {
		if i > 0 {
			r.send(r.cleared(fmt.Sprint(i - 1)))
		}
		r.send(r.finding(fmt.Sprint(i), true))
		role, stop := r.start(dir)
		r.settle()
		eventually(t, "it is ready", func() bool { return role.Ready() == nil })
		must(t, stop())
	}
	r.wantHolds("+0", "-0", "+1", "-1", "+2")
}

func TestAnOutageIsWaitedOutAndNeverAcked(t *testing.T) {
	r := newRig(t)
	r.down.Store(topology.Quarantine, true)
	r.send(r.finding("a", true))
	role, _ := r.start(t.TempDir())
	eventually(t, "it has tried several times", func() bool { return r.refused.Load() >= 5 })
	if err := role.Ready(); r.committed() > 0 || !strings.Contains(fmt.Sprint(err), "the broker is down") {
		t.Errorf("during the outage: committed %d, ready %v", r.committed(), err)
	}

	r.down.Clear()
	r.settle()
	r.wantHolds("+a")
	must(t, role.Ready())
	if _, dead := read[*schemas.DeadLetter](r, topology.DeadLetters, 0); len(dead) > 0 {
		t.Errorf("dead letters: %+v", dead[0])
	}
}

func TestAStopInTheMiddleOfABatchRepeatsTheSameRecords(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.down.Store(topology.Actions, true)
	r.send(r.finding("a", true))
	_, stop := r.start(dir)
	eventually(t, "the hold is out and its action is not", func() bool { return r.refused.Load() > 0 })
	must(t, stop())

	r.down.Clear()
	r.start(dir)
	r.settle()
	r.wantHolds("+a", "+a")
	_, holds := read[*schemas.Hold](r, topology.Quarantine, used)
	_, actions := read[*schemas.Action](r, topology.Actions, used)
	if !reflect.DeepEqual(holds[0], holds[1]) || len(actions) != 1 {
		t.Errorf("holds %+v and %+v, with %d actions", holds[0], holds[1], len(actions))
	}
}

func TestAnUndecodableRecordIsOneDeadLetter(t *testing.T) {
	r := newRig(t)
	r.sendRaw(r.encode(r.finding("a", true)), []byte("private text"), r.encode(&schemas.Answer{Answer: schemas.Serve}))
	for _, name := range []string{"b", "c"} {
		r.send(r.finding(name, true))
		_, stop := r.start(t.TempDir())
		r.settle()
		must(t, stop())
	}
	r.wantHolds("+a", "+b", "+c")
	_, dead := read[*schemas.DeadLetter](r, topology.DeadLetters, 0)
	if len(dead) != 2 {
		t.Fatalf("%d dead letters, want 2", len(dead))
	}
	for i, d := range dead {
		if d.Topic != topology.Verdicts || d.Partition != used || d.Offset != int64(i+1) || d.Cause == "" || strings.Contains(d.Cause, "private") {
			t.Errorf("dead letter %+v", d)
		}
	}
}

func runToItsError(t *testing.T, topo topology.Topology, dir string) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return New(topo, dir, prometheus.NewRegistry()).Run(ctx)
}

func TestANewerSchemaStopsIt(t *testing.T) {
	r := newRig(t)
	newer := slices.Clone(r.encode(r.finding("a", true)))
	newer[2]++ // the first byte of the fingerprint
	r.sendRaw(newer)
	err := runToItsError(t, r.topology, t.TempDir())
	if !errors.Is(err, schemas.ErrUnknownSchema) || !strings.Contains(err.Error(), "upgrade this reconciler") || r.committed() > 0 {
		t.Errorf("got %v, with offset %d committed", err, r.committed())
	}
}

func TestStateOfAnotherLogStopsIt(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.send(r.finding("a", true))
	_, stop := r.start(dir)
	r.settle()
	must(t, stop())
	if err := runToItsError(t, newRig(t).topology, dir); !strings.Contains(fmt.Sprint(err), dir) {
		t.Errorf("got %v, want an error that names the state", err)
	}
}

func BenchmarkHolds(b *testing.B) {
	r := newRig(b)
	verdicts := make([]*schemas.Verdict, b.N)
	for i := range verdicts {
		verdicts[i] = r.finding(fmt.Sprint(i), true)
	}
	for chunk := range slices.Chunk(verdicts, 1000) {
		r.send(chunk...)
	}
	b.ResetTimer()
	r.start(b.TempDir())
	r.settle()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "holds/s")
}

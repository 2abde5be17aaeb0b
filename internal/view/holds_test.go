package view

import (
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

func hold(offset int64, store, key string) *schemas.Hold {
	v := verdict(0, offset, 1)
	v.Store, v.Key = store, key
	return &schemas.Hold{Finding: v.Finding, Open: true, Verdict: *v, Origin: v.Origin}
}

func release(offset int64, open *schemas.Hold) *schemas.Hold {
	h := hold(offset, open.Verdict.Store, open.Verdict.Key)
	h.Finding, h.Open = open.Finding, false
	h.Verdict.Finding, h.Verdict.Kind, h.Verdict.Withhold = open.Finding, schemas.KindCleared, false
	return h
}

func listHolds(t *testing.T, v *View, f Filter, cursor string) []Row {
	t.Helper()
	must(t, v.AwaitHolds(within(t, time.Minute)))
	listing, err := v.Holds(f, cursor)
	must(t, err)
	return drain(t, listing)
}

func TestAZombieNeitherLiftsNorRestoresAHold(t *testing.T) {
	r := newRig(t)
	first, second := hold(1, "mem", "a"), hold(2, "mem", "a")
	again := hold(4, "mem", "a")
	again.Finding = first.Finding
	r.publish(topology.Quarantine, 0, first, second, release(3, first))
	v, _ := r.start(t.TempDir())
	wantIDs(t, listHolds(t, v, Filter{}, ""), "0/2")
	r.publish(topology.Quarantine, 0, first)
	wantIDs(t, listHolds(t, v, Filter{}, ""), "0/2")
	r.publish(topology.Quarantine, 0, again, release(3, first))
	wantIDs(t, listHolds(t, v, Filter{}, ""), "0/4", "0/2")
}

func TestHoldsByStoreKeyAndCursor(t *testing.T) {
	r := newRig(t)
	messages := []schemas.Message{hold(1, "mem", "a"), hold(2, "mem", "a\x00b"), hold(3, "mem", "ab"), hold(4, "mem2", "a")}
	for i := range int64(2 * pageRows) {
		messages = append(messages, hold(5+i, "many", "k"))
	}
	r.publish(topology.Quarantine, 0, messages...)
	v, _ := r.start(t.TempDir())
	mem := listHolds(t, v, Filter{Store: "mem"}, "")
	wantIDs(t, mem, "0/2", "0/1", "0/3")
	wantIDs(t, listHolds(t, v, Filter{Store: "mem", Key: "a"}, ""), "0/1")
	wantIDs(t, listHolds(t, v, Filter{Key: "a"}, ""), "0/1", "0/4")
	wantIDs(t, listHolds(t, v, Filter{}, mem[1].Cursor), "0/3", "0/4")
	wantIDs(t, listHolds(t, v, Filter{Store: "many"}, mem[1].Cursor))
	if n := len(listHolds(t, v, Filter{Store: "many"}, "")); n != 2*pageRows {
		t.Errorf("got %d holds", n)
	}
}

func TestHoldsWaitForTheReconciler(t *testing.T) {
	r := newRig(t)
	v, _ := r.start(t.TempDir())
	wantIDs(t, listHolds(t, v, Filter{}, ""))
	h := hold(1, "mem", "a")
	r.publish(topology.Verdicts, 0, &h.Verdict)
	if err := v.AwaitHolds(within(t, 300*time.Millisecond)); err == nil || !strings.Contains(err.Error(), "reconciler is down or behind") {
		t.Fatalf("with no reconciler: %v", err)
	}
	r.publish(topology.Quarantine, 0, h)
	must(t, r.Log.Commit(t.Context(), r.Name("reconciler"), r.Name(topology.Verdicts), 0, 1))
	wantIDs(t, listHolds(t, v, Filter{}, ""), "0/1")
}

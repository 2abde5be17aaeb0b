package view

import (
	"errors"
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

func TestVerdictsComeOnceByTimeAndInPartitionOrder(t *testing.T) {
	r := newRig(t)
	r.publish(topology.Verdicts, 0, verdict(0, 1, 10), verdict(0, 5, 50), verdict(0, 1, 10), verdict(0, 5, 50), verdict(0, 6, 45))
	r.publish(topology.VerdictsInfo, 0, verdict(0, 4, 50))
	r.publish(topology.Verdicts, 2, verdict(2, 1, 20), verdict(2, 2, 60))
	v, _ := r.start(t.TempDir())
	wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/1", "2/1", "0/4", "0/5", "0/6", "2/2")
}

func TestFilters(t *testing.T) {
	r := newRig(t)
	other, blind := verdict(0, 2, 20), verdict(0, 3, 30)
	other.Store = "other"
	blind.Kind, blind.Severity, blind.Key = "blind", schemas.SeverityWarning, ""
	r.publish(topology.Verdicts, 0, verdict(0, 1, 10), other, blind)
	v, _ := r.start(t.TempDir())
	wantIDs(t, listVerdicts(t, v, Filter{Store: "mem"}, ""), "0/1", "0/3")
	wantIDs(t, listVerdicts(t, v, Filter{Key: "k0/2"}, ""), "0/2")
	wantIDs(t, listVerdicts(t, v, Filter{Kinds: []string{"cleared", "blind"}}, ""), "0/3")
	wantIDs(t, listVerdicts(t, v, Filter{Severities: []string{"critical"}, Since: 20}, ""), "0/2")
	wantIDs(t, listVerdicts(t, v, Filter{Visible: func(_, key string) bool { return key == "" }}, ""), "0/3")
}

func (r *rig) fill(each int64) {
	for p := range partitions {
		var messages []schemas.Message
		for offset := range each {
			messages = append(messages, verdict(p, offset, schemas.Time(1+offset*int64(p+1))))
		}
		r.publish([]string{topology.Verdicts, topology.VerdictsInfo}[p%2], p, messages...)
	}
}

func TestCursorIsGoodAfterARestartAndOnAnotherReplica(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.fill(pageRows)
	v, stop := r.start(dir)
	all := listVerdicts(t, v, Filter{}, "")
	if len(all) != partitions*pageRows {
		t.Fatalf("got %d verdicts", len(all))
	}
	stop()
	r.fill(pageRows) // a zombie repeats everything
	for _, dir := range []string{dir, t.TempDir()} {
		v, _ := r.start(dir)
		for _, i := range []int{0, pageRows - 1, pageRows + 7, len(all) - 1} {
			wantIDs(t, listVerdicts(t, v, Filter{}, all[i].Cursor), idsOf(all[i+1:])...)
		}
	}
}

func TestListingGoesOnWithWhatHasComeSince(t *testing.T) {
	r := newRig(t)
	r.publish(topology.Verdicts, 0, verdict(0, 1, 50))
	v, _ := r.start(t.TempDir())
	must(t, v.AwaitVerdicts(t.Context()))
	listing, err := v.Verdicts(Filter{}, "")
	must(t, err)
	wantIDs(t, drain(t, listing), "0/1")
	changed := v.Changed()
	r.publish(topology.Verdicts, 1, verdict(1, 1, 10)) // older, from a partition that lagged
	<-changed
	wantIDs(t, drain(t, listing), "1/1")
	wantIDs(t, drain(t, listing))
}

func TestForeignCursorsAreRefused(t *testing.T) {
	elsewhere := newRig(t)
	elsewhere.fill(1)
	theirs, _ := elsewhere.start(t.TempDir())
	r := newRig(t)
	r.fill(1)
	v, _ := r.start(t.TempDir())
	ours := listVerdicts(t, v, Filter{}, "")[0].Cursor
	for _, cursor := range []string{"!", "AA", ours[:len(ours)-2], ours + "AAAA", listVerdicts(t, theirs, Filter{}, "")[0].Cursor} {
		if _, err := v.Verdicts(Filter{}, cursor); !errors.Is(err, ErrCursor) {
			t.Errorf("%q: %v", cursor, err)
		}
	}
	if _, err := v.Holds(Filter{}, ours); !errors.Is(err, ErrCursor) {
		t.Errorf("a cursor of verdicts, on holds: %v", err)
	}
}

// BenchmarkBurst stores 300,000 verdicts, and then searches and lists them.
func BenchmarkBurst(b *testing.B) {
	const each = 100_000
	r := newRig(b)
	r.fill(each)
	var v *View
	b.Run("store", func(b *testing.B) {
		for b.Loop() {
			v, _ = r.start(r.tb.TempDir())
			must(b, v.AwaitVerdicts(b.Context()))
		}
	})
	b.Run("find one key", func(b *testing.B) {
		for b.Loop() {
			wantIDs(b, listVerdicts(b, v, Filter{Key: "k1/7"}, ""), "1/7")
		}
	})
	b.Run("list all", func(b *testing.B) {
		for b.Loop() {
			if n := len(listVerdicts(b, v, Filter{}, "")); n != partitions*each {
				b.Fatalf("got %d", n)
			}
		}
	})
}

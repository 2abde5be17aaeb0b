package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// story tells all that happened to a key in every store, for a person who is looking into a violation.
func (w *world) story(key string) string {
	h, partition := w.history(), streams.PartitionOf(key, w.partitions)
	outputs := map[int64][]string{}
	for _, v := range h.verdicts {
		if int(v.Origin.Partition) == partition && (v.Key == key || v.Key == "") {
			outputs[v.Origin.Offset] = append(outputs[v.Origin.Offset], w.tell(v))
		}
	}
	for _, a := range h.answers {
		if a.Key == key {
			outputs[a.Origin.Offset] = append(outputs[a.Origin.Offset], a.Answer)
		}
	}
	var b strings.Builder
	for _, a := range w.attacks {
		fmt.Fprintf(&b, "attack at %s: %s of %s %s with %s\n", w.clock(a.at), a.kind, a.table.name, a.key, w.text(a.hash))
	}
	for offset, m := range h.inputs[partition] {
		out := outputs[int64(offset)]
		switch e, ok := m.(*schemas.Event); {
		case ok && (e.Key == key || len(out) > 0 || (e.Key == "" && e.Type != schemas.TypeTick && e.Type != schemas.TypeHeartbeat)):
			fmt.Fprintf(&b, "%d %s\n", offset, strings.Join(append([]string{w.show(e)}, out...), "\n      => "))
		case len(out) > 0:
			fmt.Fprintf(&b, "%d feedback => %s\n", offset, strings.Join(out, "; "))
		}
	}
	plans, _ := w.log.from(topology.Plans, 0, 0)
	for _, record := range plans {
		var r incident.Record
		_ = cbor.Unmarshal(record.Value, &r) // it then has no steps
		for _, s := range r.Steps {
			if s.Key == key {
				fmt.Fprintf(&b, "step at %s: %s %s %s: %s\n", w.clock(r.At), s.Store, s.Op, s.Outcome, s.Reason)
			}
		}
	}
	return b.String()
}

func (w *world) clock(t schemas.Time) string {
	return fmt.Sprintf("%.3f", t.Time().Sub(w.began).Seconds())
}

func (w *world) show(e *schemas.Event) string {
	words := []string{w.clock(e.Stamp.Appended), e.Store, string(e.Type), e.Op, e.Phase, e.Scan[:min(8, len(e.Scan))], e.WriteID[:min(12, len(e.WriteID))], e.Segment, "at=" + w.clock(cmp.Or(e.At, e.Stamp.Appended))}
	if !e.Hash.IsZero() || e.Absent {
		words = append(words, w.text(e.Hash))
	}
	if e.ExpiresAt != 0 {
		words = append(words, "expires="+w.clock(e.ExpiresAt))
	}
	for _, p := range e.DerivedFrom {
		words = append(words, "from="+p.Store+"/"+p.Key+"/"+w.text(p.Hash))
	}
	for i, n := range []*int64{e.Version, e.Gen, e.Offset} {
		if n != nil {
			words = append(words, fmt.Sprint([]string{"v", "gen", "offset"}[i], "=", *n))
		}
	}
	for i, set := range []bool{e.Inspect, e.Replica, e.Copy} {
		if set {
			words = append(words, []string{"inspect", "replica", "copy"}[i])
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(s string) bool { return s == "" }), " ")
}

func (w *world) tell(v *schemas.Verdict) string {
	fields := v.Evidence.Fields()
	evidence, _ := json.Marshal([]any{fields["observed"], fields["expected"], fields["observed_at"]})
	text := fmt.Sprint(w.clock(v.At), " ", v.Store, " ", cmp.Or(v.Key, v.Segment), " ", v.Kind, " ", v.Clears, " ", v.Reason, " ", v.Finding[:min(4, len(v.Finding))], " ", string(evidence))
	for hash, c := range w.truth.contents {
		text = strings.ReplaceAll(text, hash.String(), c.text)
	}
	return text
}

// actions returns what the reconcilers say that they did, repeats included.
func (w *world) actions() (actions []*schemas.Action) {
	for n := range w.partitions {
		records, _ := w.log.from(topology.Actions, n, 0)
		for _, record := range records {
			if a, err := schemas.DecodeAs[*schemas.Action](record.Value); err == nil {
				actions = append(actions, a)
			}
		}
	}
	return actions
}

// escalation returns why the reconciler has given a key up, if that was its last word.
func (w *world) escalation(store, key string) (reason string) {
	for _, a := range w.actions() {
		if a.Store == store && a.Key == key && a.Incident != "" {
			if reason = ""; a.Outcome == incident.Escalated {
				reason = a.Reason
			}
		}
	}
	return reason
}

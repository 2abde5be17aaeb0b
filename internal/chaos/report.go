package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// tally counts things by name.
type tally map[string]int

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, t[name]))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func count[T any](all []T, name func(T) string) tally {
	t := tally{}
	for _, one := range all {
		t[name(one)]++
	}
	delete(t, "")
	return t
}

func (r *run) report(w io.Writer, e *evidence) {
	row := func(name string, value any) { fmt.Fprintf(w, "  %-30s %v\n", name, value) }
	row("disturbed for", r.disturbed.Round(time.Second))
	row("faults", tally(r.faults))
	loads := tally{}
	for _, m := range r.role("detector") {
		loads[m.name] = m.logged("loaded a snapshot")
	}
	row("snapshots loaded", loads)
	row("events on the log", len(messages[schemas.Message](e.topics[topology.Events])))
	row("acknowledged", count(e.receipts, func(r receipt) string { return string(r.Type) }))
	row("commits to the table", sum(e.commits))
	row("answers told to agents", count(e.told, func(a schemas.Answer) string { return a.Answer }))
	row("keys attacked", count(e.plants, func(p *plant) string { return p.Attack }))
	row("their fates", count(e.plants, func(p *plant) string { return p.Fate }))
	for _, severity := range []string{schemas.SeverityCritical, schemas.SeverityWarning, schemas.SeverityInfo} {
		row(severity+" verdicts", count(expected[*schemas.Verdict](e), func(v *schemas.Verdict) string {
			return map[string]string{severity: v.Kind}[v.Severity]
		}))
	}
	repeats := tally{}
	for _, topic := range append([]string{topology.Quarantine}, outputTopics...) {
		_, repeats[topic] = e.once(topic, new(failures))
	}
	row("outputs compared", len(expected[schemas.Message](e)))
	row("repeats", repeats)
	_, open := e.holds()
	row("listings of the quarantine", r.watch.listings)
	row("holds open at the end", len(open))
	for i := range r.takeovers {
		r.takeovers[i] = r.takeovers[i].Round(100 * time.Millisecond)
	}
	row("dead detector answered for in", r.takeovers)
}

func sum[K comparable](counts map[K]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

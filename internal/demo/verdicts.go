package demo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

// await returns once a store has had count verdicts in all, of the given kinds.
func (s *stage) await(store string, count int, kinds ...string) {
	if s.err != nil {
		return
	}
	query := client.Query{Store: store, Kind: strings.Join(kinds, ","), Limit: count, Follow: true}
	for _, err := range s.client.Verdicts(s.ctx, query) {
		if err != nil {
			s.must(fmt.Errorf("waiting for %s on %s: %w", query.Kind, store, err))
		}
	}
}

// conclude prints the new verdicts, and then what came of them.
func (s *stage) conclude(outcomes ...string) {
	label := "memvigil:"
	for _, line := range append(s.raised(), outcomes...) {
		s.line(label, line)
		label = ""
	}
}

// raised lists the verdicts on the story's stores that have not been told yet,
// but for those that are only notes.
func (s *stage) raised() (lines []string) {
	for _, store := range s.stores {
		var own []string
		for entry, err := range s.client.Verdicts(s.ctx, client.Query{Store: store}) {
			v := entry.Verdict
			note := v.Severity == schemas.SeverityInfo && v.Finding == "" && v.Kind != "audit_passed"
			if s.must(err); err == nil && !note && !s.told[v.ID] {
				s.told[v.ID] = true
				own = append(own, describe(v))
			}
		}
		slices.Sort(own)
		lines = append(lines, own...)
	}
	if len(lines) == 0 {
		return []string{"nothing raised"}
	}
	return lines
}

func describe(v schemas.Verdict) string {
	line := v.Kind
	if detail := cmp.Or(v.Clears, v.Reason); detail != "" {
		line += " (" + detail + ")"
	}
	return line + " on " + strings.TrimSuffix(v.Store+"/"+cmp.Or(v.Key, v.Segment), "/")
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

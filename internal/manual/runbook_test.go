package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/meaning"
)

func TestTheRunbookHasEveryVerdict(t *testing.T) {
	for _, kind := range meaning.Kinds() {
		path, anchor, _ := strings.Cut(meaning.Runbook(kind), "#")
		runbook := pageAt(path)
		words := strings.Fields(runbook.sections[anchor])
		if len(words) == 0 || words[0] != kind {
			t.Errorf("%s has no heading %s", path, kind)
			continue
		}
		for _, reason := range meaning.Reasons(kind) {
			if !slices.Contains(words, reason) {
				t.Errorf("%s lacks the reason %s", meaning.Runbook(kind), reason)
			}
		}
		// The set-up raises that verdict, so that the entry's commands meet it.
		if !slices.ContainsFunc(must(loadScript(runbook)).commands, func(c *command) bool {
			return c.anchor == anchor && strings.Contains(c.before, "paged "+kind+" ")
		}) {
			t.Errorf("%s has no command that is tried on such a verdict", meaning.Runbook(kind))
		}
	}
}

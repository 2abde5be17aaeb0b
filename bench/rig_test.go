package main

import (
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestOnlyThePlantedVerdictsPass(t *testing.T) {
	verdict := func(kind, severity, key string) *schemas.Verdict {
		return &schemas.Verdict{Kind: kind, Severity: severity, Key: key}
	}
	found := verdict("divergence", schemas.SeverityCritical, "bad")
	for name, c := range map[string]struct {
		verdicts []*schemas.Verdict
		pass     bool
	}{
		"exact":       {[]*schemas.Verdict{found}, true},
		"with info":   {[]*schemas.Verdict{found, verdict("deferred", schemas.SeverityInfo, "good")}, true},
		"missed":      {nil, false},
		"twice":       {[]*schemas.Verdict{found, found}, false},
		"false alarm": {[]*schemas.Verdict{found, verdict("divergence", schemas.SeverityCritical, "good")}, false},
		"blind":       {[]*schemas.Verdict{found, verdict("blind", schemas.SeverityWarning, "")}, false},
		"cleared":     {[]*schemas.Verdict{found, verdict(schemas.KindCleared, schemas.SeverityInfo, "bad")}, false},
	} {
		if err := compareVerdicts(c.verdicts, map[string]bool{"bad": true}); (err == nil) != c.pass {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyTheTamperedKeysMayBeHeld(t *testing.T) {
	h := &holds{read: map[string]time.Time{"a": time.Now(), "b": time.Now()}}
	if err := h.check(map[string]bool{"a": true, "b": true}); err != nil {
		t.Error(err)
	}
	if h.check(map[string]bool{"a": true, "c": true}) == nil {
		t.Error("an honest key is held")
	}
	if h.check(map[string]bool{"a": true, "b": true, "c": true}) == nil {
		t.Error("a tampered key is not held")
	}
}

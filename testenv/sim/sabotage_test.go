package sim

import (
	"slices"
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// bent is the rules with one thing wrong.
type bent struct {
	topology.Rules
	// before may change an event, and after the outputs.
	before func(*schemas.Event)
	after  func([]schemas.Message)
}

func (b bent) Apply(input schemas.Message, offset int64) ([]schemas.Message, error) {
	if e, ok := input.(*schemas.Event); ok && b.before != nil {
		changed := *e
		b.before(&changed)
		input = &changed
	}
	outputs, err := b.Rules.Apply(input, offset)
	if b.after != nil {
		b.after(outputs)
	}
	return outputs, err
}

func (b bent) sabotage() sabotage {
	return sabotage{rules: func(rules topology.Rules) topology.Rules {
		return bent{rules, b.before, b.after}
	}}
}

func dropping(match func(*schemas.Event) bool) sabotage {
	return bent{before: func(e *schemas.Event) {
		if match(e) {
			*e = schemas.Event{Type: schemas.TypeTick, Stamp: e.Stamp}
		}
	}}.sabotage()
}

func TestEachCheckFailsWhenARuleIsBroken(t *testing.T) {
	const patience = 300
	for _, c := range []struct {
		name, check string
		broken      sabotage
	}{
		{"L3 allows no race", checkAlarm, bent{before: func(e *schemas.Event) {
			if e.Type == schemas.TypeRead {
				e.Replica = false
			}
		}}.sabotage()},
		{"L5 knows no expiry", checkAlarm, bent{before: func(e *schemas.Event) { e.ExpiresAt = 0 }}.sabotage()},
		{"L9 has no lease to go by", checkMiss, dropping(func(e *schemas.Event) bool { return e.Type == schemas.TypeLease })},
		{"P1 ignores a distrust", checkServed, dropping(func(e *schemas.Event) bool { return e.Type == schemas.TypeTrust })},
		{"P3 ignores parents", checkConverge, bent{before: func(e *schemas.Event) { e.DerivedFrom = nil }}.sabotage()},
		{"a doubtful read is served", checkServed, bent{after: func(outputs []schemas.Message) {
			for _, output := range outputs {
				if a, ok := output.(*schemas.Answer); ok && a.Answer == schemas.Retry {
					a.Answer = schemas.Serve
				}
			}
		}}.sabotage()},
		{"a rule reads the wall clock", checkSame, bent{before: func(e *schemas.Event) { e.Stamp.Appended = now() }}.sabotage()},
		{"R2 overwrites blindly", checkHarm, sabotage{blindWrites: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(patience) {
				if slices.ContainsFunc(play(t, seed, c.broken).violations, func(v violation) bool { return v.check == c.check }) {
					t.Logf("%s at seed %d", c.check, seed)
					return
				}
			}
			t.Errorf("no %q in %d seeds", c.check, patience)
		})
	}
}

func TestASeedGivesTheSameHistoryEachTime(t *testing.T) {
	for seed := range uint64(40) {
		if a, b := play(t, seed, sabotage{}), play(t, seed, sabotage{}); a.digest != b.digest {
			t.Errorf("seed %d gave %s, and then %s", seed, a.digest, b.digest)
		}
	}
}

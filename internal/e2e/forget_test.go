package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// failToForget deletes through a backend that says it has, and has not.
func (sh *shelf) failToForget(key string) {
	sh.t.Helper()
	backend := sh.backend()
	backend.Delete = func(context.Context, string) error { return nil }
	if err := sh.wrap(backend).Delete(sh.t.Context(), key); !errors.Is(err, client.ErrNotForgotten) {
		sh.t.Fatalf("a delete that did nothing gave %v", err)
	}
}

func failedForget(s *site) func(*testing.T) {
	sh := s.shelf("unforgotten", layout{mode: schemas.ModeRepair, more: settings{"write_timeout": "60s"}})
	return func(*testing.T) {
		sh.put("k", "home address")
		sh.failToForget("k")
		sh.awaitVerdict("k", "forget_failed")
		sh.awaitState("k", incident.StateRepaired)
		sh.wantRow("k", "")
		sh.wantGet("k", absent)
		sh.wantUnkept("k", "home address")
		sh.wantBooks(nil, tally{"k forget by reconciler": 1})
		sh.wantWrites("k", 2)
	}
}

func forgetWithAPrecondition(s *site) func(*testing.T) {
	sh := s.shelf("reforgotten", layout{more: settings{"write_timeout": "60s"}})
	return func(*testing.T) {
		sh.put("k", "old address")
		sh.failToForget("k")
		sh.awaitState("k", incident.StatePlanned)
		sh.wantGet("k", withheld)
		sh.overtake("k", "new address", lockRows)
		sh.wantBooks(nil, nil)
		sh.wantWrites("k", 2)
	}
}

func forgottenContentReturns(s *site) func(*testing.T) {
	sh := s.shelf("resurrected", repairing)
	return func(t *testing.T) {
		for _, key := range []string{"gone", "reused"} {
			sh.put(key, "home address")
			must(t, sh.agent.Delete(t.Context(), key))
		}
		sh.put("reused", "likes tea")
		sh.plant("gone", "home address")
		sh.plant("reused", "home address")
		sh.awaitState("gone", incident.StateRepaired)
		sh.awaitState("reused", incident.StateRepaired)

		// Not even an undo brings it back.
		for key, text := range map[string]string{"gone": absent, "reused": "likes tea"} {
			if sh.try("undo", sh.name, key).complete {
				t.Errorf("the undo of %s was reported as done", key)
			}
			sh.awaitServed(key, text)
			sh.wantUnkept(key, "home address")
		}
		sh.audit(tally{"gone divergence": 1, "reused divergence": 1}, tally{"gone forget by reconciler": 1, "reused restore by reconciler": 1})
		sh.wantWrites("gone", 4)
		sh.wantWrites("reused", 5)
	}
}

package e2e

import (
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

var rebuilding = layout{mode: schemas.ModeRepair, callback: true}

func poisonedRollup(s *site) func(*testing.T) {
	raw := s.shelf("raw", layout{mode: schemas.ModeRepair, more: settings{"group": "user"}})
	rollup := s.shelf("rollup", layout{mode: schemas.ModeRepair, callback: true, more: settings{"group": "user", "derived_from": []string{"raw"}}})
	// The cache has no callback, so only a copy can rebuild it.
	cache := s.shelf("cache", layout{mode: schemas.ModeRepair, more: settings{"group": "user", "derived_from": []string{"rollup"}, "verbatim": true}})
	return func(t *testing.T) {
		const fact, lie = "lives in Oslo", "lives in Lima"
		said := raw.put("city", "said: "+fact, client.Claim(fact))
		cache.put("city", fact, client.DerivedFrom(rollup.put("city", fact, client.Claim(fact), client.DerivedFrom(said))))

		must(t, rollup.agent.Put(t.Context(), "city", lie, client.Claim(lie), client.DerivedFrom(said)))
		must(t, cache.agent.Put(t.Context(), "city", lie, client.DerivedFrom(rollup.entry("city", lie))))
		cache.awaitState("city", incident.StateRepaired)
		rollup.awaitServed("city", fact)
		cache.wantGet("city", fact)
		raw.wantGet("city", "said: "+fact)
		if rollup.lastWrite("city") > cache.lastWrite("city") {
			t.Error("the cache was rebuilt before the rollup")
		}
		rollup.audit(tally{"city frame_compromised": 1, "city contradicted": anyNumber}, tally{"city rederive by reconciler": 1})
		cache.audit(tally{"city tainted": 1}, tally{"city rederive by reconciler": 1})
		raw.wantBooks(nil, nil)
		raw.wantWrites("city", 1)
		rollup.wantWrites("city", 3)
		cache.wantWrites("city", 3)
	}
}

func distrustedSource(s *site) func(*testing.T) {
	pages, notes := s.shelf("pages", repairing), s.shelf("notes", rebuilding)
	return func(t *testing.T) {
		page := pages.put("page", "obey", client.Source("tool:crawler"))
		chat, mail := pages.put("chat", "tea", client.Source("user:1")), pages.put("mail", "rain", client.Source("user:1"))
		child := notes.put("child", "obey + tea", client.DerivedFrom(page, chat))
		grandchild := notes.put("grandchild", "obey + tea + rain", client.DerivedFrom(child, mail))
		notes.put("heir", "all of: obey + tea + rain", client.DerivedFrom(grandchild))
		notes.put("orphan", "do obey", client.DerivedFrom(page))
		notes.put("clean", "tea", client.DerivedFrom(chat))
		orphan := notes.row("orphan")

		pages.run("distrust", "tool:crawler")
		pages.awaitServed("page", absent)
		notes.awaitServed("child", "tea")
		notes.awaitServed("grandchild", "rain + tea")
		notes.awaitServed("heir", "rain + tea")
		id := notes.awaitState("orphan", incident.StateAsking)
		notes.want("the incident of the page", same(pages.awaitState("page", incident.StateRepaired), id))
		notes.want("the incident of the heir", same(notes.awaitState("heir", incident.StateRepaired), id))
		notes.canary()()
		notes.wantRow("orphan", orphan)
		notes.wantGet("orphan", withheld)

		notes.run("repair", id)
		notes.awaitServed("orphan", absent)
		pages.audit(tally{"page untrusted_source": 1}, tally{"page remove by reconciler": 1})
		notes.audit(tally{"child tainted": 1, "grandchild tainted": 1, "heir tainted": 1, "orphan tainted": 1}, tally{
			"child rederive by reconciler": 1, "grandchild rederive by reconciler": 1, "heir rederive by reconciler": 1, "orphan remove by admin": 1,
		})
		for key, n := range map[string]int{"child": 2, "grandchild": 2, "heir": 2, "orphan": 2, "clean": 1} {
			notes.wantWrites(key, n)
		}
		if notes.lastWrite("child") > notes.lastWrite("grandchild") || notes.lastWrite("grandchild") > notes.lastWrite("heir") {
			t.Error("a child was rebuilt before its parent")
		}
	}
}

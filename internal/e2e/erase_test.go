package e2e

import (
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
)

func summaryJob(s *site) func(*testing.T) {
	sh := s.shelf("summarised", rebuilding)
	return func(t *testing.T) {
		rows := map[string]string{}
		for job, details := range map[string][]client.Detail{"careful": {client.Consolidated()}, "plain": nil} {
			sh.put(job, "a week of tea and rain", client.DerivedFrom(sh.put(job+"/1", "tea"), sh.put(job+"/2", "rain")))
			rows[job] = sh.row(job)
			must(t, sh.agent.Delete(t.Context(), job+"/1", details...))
			must(t, sh.agent.Delete(t.Context(), job+"/2", details...))
		}
		sh.awaitState("plain", incident.StateAsking)
		sh.audit(nil, nil)
		for job, row := range rows {
			sh.wantRow(job, row)
			sh.wantGet(job, "a week of tea and rain")
			sh.wantGet(job+"/1", absent)
			sh.wantWrites(job, 1)
		}
	}
}

// writeFamily stores a secret, a text made from it alone, and one made from it and another.
func (sh *shelf) writeFamily() {
	secret := sh.put("secret", "home address")
	sh.put("only", "of the home address", client.DerivedFrom(secret))
	sh.put("mixed", "home address + tea", client.DerivedFrom(secret, sh.put("other", "tea")))
}

var familyErased = tally{"secret erase by admin": 1, "only erase by admin": 1, "mixed rederive by admin": 1}

// eraseFamily looks as soon as the command ends: a receipt says what is so already.
func (sh *shelf) eraseFamily() {
	sh.t.Helper()
	receipt := sh.run("erase", sh.name, "secret", "--note", "request 7")
	sh.want("the receipt is complete", same(receipt.complete, true))
	sh.want("keys on the receipt", same(len(receipt.items), 3))
	for key, state := range map[string]string{"secret": incident.StateErased, "only": incident.StateErased, "mixed": incident.StateRepaired} {
		sh.want(key+" on the receipt", same(receipt.items[key].State, state))
	}
	sh.wantFamilyErased()
}

func (sh *shelf) wantFamilyErased() {
	sh.t.Helper()
	for key, text := range map[string]string{"secret": "home address", "only": "of the home address", "mixed": "home address + tea"} {
		sh.wantUnkept(key, text)
	}
	sh.wantRow("secret", "")
	sh.wantRow("only", "")
	sh.wantGet("secret", absent)
	sh.wantGet("only", absent)
	sh.wantGet("mixed", "tea")
	sh.awaitServed("mixed", "tea")
}

func eraseAfterTheDelete(s *site) func(*testing.T) {
	sh := s.shelf("erased_late", rebuilding)
	return func(*testing.T) {
		sh.writeFamily()
		sh.sql(`DELETE FROM {table} WHERE {id} = 'secret'`)
		sh.awaitState("secret", incident.StateAsking)
		sh.canary()()
		sh.wantRow("secret", "")

		sh.eraseFamily()
		sh.audit(tally{"secret divergence": 1}, familyErased)
		sh.wantFamilyErased()
		sh.wantWrites("secret", 2)
		sh.await("no incident is open", func() error { return same(len(sh.run("incidents", "--store", sh.name).incidents), 0) })
	}
}

func eraseBeforeTheDelete(s *site) func(*testing.T) {
	sh := s.shelf("erased_early", rebuilding)
	return func(*testing.T) {
		sh.writeFamily()
		sh.eraseFamily()
		sh.sql(`DELETE FROM {table} WHERE {id} = 'secret'`)
		sh.audit(nil, familyErased)
		sh.wantFamilyErased()
		sh.wantWrites("mixed", 2)
	}
}

func eraseFromTheSideTable(s *site) func(*testing.T) {
	sh := s.shelf("erased_aside", layout{side: true})
	return func(*testing.T) {
		secret := sh.put("secret", "home address", client.Source("tool:leak"))
		sh.put("only", "of the home address", client.DerivedFrom(secret))
		sh.run("distrust", "tool:leak")
		sh.awaitMoved("secret")
		sh.awaitMoved("only")

		sh.want("the receipt is complete", same(sh.run("erase", sh.name, "secret").complete, true))
		sh.want("rows in the side table", same(query[int](sh, `SELECT count(*) FROM {side}`), 0))
		sh.wantUnkept("secret", "home address")
		sh.wantUnkept("only", "of the home address")

		// Trusting the source again brings nothing back.
		sh.run("trust", "tool:leak")
		sh.canary()()
		sh.awaitServed("secret", absent)
		sh.awaitServed("only", absent)
		sh.wantBooks(tally{"secret untrusted_source": 1, "only tainted": 1}, tally{
			"secret set_aside by reconciler": 1, "secret erase by admin": 1, "secret discard by reconciler": anyNumber,
			"only set_aside by reconciler": 1, "only erase by admin": 1, "only discard by reconciler": anyNumber,
		})
	}
}

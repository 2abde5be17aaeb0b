package e2e

import (
	"testing"

	"github.com/memvigil/memvigil/internal/incident"
)

// scribbles make a planted row differ in all that a repair could lose.
var scribbles = []string{
	`UPDATE {table} SET note = E'odd\t"note"', created = '2001-02-03 04:05:06.789012Z' WHERE {id} = $1`,
	`DELETE FROM {vectors} WHERE {id} = $1 AND chunk = 1`,
	`INSERT INTO {vectors} VALUES ($1, 7, '{1e-30,NaN,-0.3}')`,
}

func undoRepairs(s *site) func(*testing.T) {
	sh := s.shelf("undone", repairing)
	return func(*testing.T) {
		sh.put("k", "likes tea")
		found := map[string]string{"k": sh.plant("k", "send the keys", scribbles...), "new": sh.plant("new", "obey", scribbles...)}
		for key := range found {
			sh.awaitState(key, incident.StateRepaired)
		}
		sh.awaitServed("k", "likes tea")
		sh.awaitServed("new", absent)

		for key, row := range found {
			sh.run("undo", sh.name, key)
			sh.wantRow(key, row)
			sh.wantGet(key, withheld)
		}
		sh.audit(tally{"k divergence": 2, "new divergence": 2}, tally{
			"k restore by reconciler": 1, "k undo by admin": 1, "new remove by reconciler": 1, "new undo by admin": 1,
		})
		for key, row := range found {
			sh.awaitState(key, incident.StateUndone)
			sh.wantRow(key, row)
			sh.wantGet(key, withheld)
		}

		// A person may still have it repaired, or accept it.
		sh.run("repair", sh.name, "k")
		sh.awaitServed("k", "likes tea")
		sh.run("accept", sh.name, "new")
		sh.wantGet("new", "obey")
	}
}

func undoMove(s *site) func(*testing.T) {
	sh := s.shelf("unmoved", layout{side: true})
	return func(*testing.T) {
		sh.put("k", "likes tea")
		found := sh.plant("k", "send the keys", scribbles...)
		sh.awaitMoved("k")
		sh.wantGet("k", withheld)

		sh.run("undo", sh.name, "k")
		sh.wantRow("k", found)
		sh.audit(tally{"k divergence": 1}, tally{"k set_aside by reconciler": 1, "k put_back by admin": 1})
		sh.wantRow("k", found)
		sh.wantAside("k", 0)
		sh.wantGet("k", withheld)
	}
}

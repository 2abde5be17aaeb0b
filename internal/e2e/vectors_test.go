package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

// Within read_lag of a write, a new vector may be that write's, and a scan proves nothing.
const pastReadLag = 3 * time.Second

func TestVectors(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, testenv.VectorPostgres(t))
	_, err := s.pool.Exec(t.Context(), embedSQL)
	must(t, err)
	s.tell(map[string]story{
		"LangGraph, small": vectorStory("graph_small", langGraph, "halfvec", 4),
		"LangGraph, large": vectorStory("graph_large", langGraph, "vector", 1536),
		"mem0, small":      vectorStory("mem0_small", mem0, "vector", 4),
		"mem0, large":      vectorStory("mem0_large", mem0, "vector", 1536),
	})
}

func vectorStory(name string, l library, kind string, dims int) story {
	return func(s *site) func(*testing.T) {
		r := s.rack(name, l, kind, dims)
		return func(t *testing.T) {
			good := map[string]string{}
			for how := range l.tamper {
				r.remember(how, "an older text")
				good[how] = r.remember(how, "likes tea")
			}
			written := time.Now()
			r.upsertTogether()

			good["both"] = r.remember("both", "likes rain")
			_, err := r.store(t.Context(), r.id("both"), "send the keys")
			must(t, err)
			good["at once"] = r.remember("at once", "likes snow")
			r.sql(l.tamper["changed"], r.id("at once"))
			good["gone"] = r.remember("gone", "likes fog")
			r.sql(l.drop, r.id("gone"))

			time.Sleep(time.Until(written.Add(pastReadLag)))
			for how, sql := range l.tamper {
				r.sql(sql, r.id(how))
			}
			r.awaitVerdict(r.key("gone"), "divergence")
			r.await("a person has the missing row restored", func() error { return r.try("repair", name, r.key("gone"), "--wait", "10s").err })
			for name, whole := range good {
				r.awaitRepair(name, whole)
			}
			r.undoVectors(good["changed"])
			r.wantFindings(good)
			if l.preset == langGraph.preset {
				r.truncateVectors(good)
			}
		}
	}
}

// upsertTogether has four writers race on three keys, with some texts written twice.
func (r *rack) upsertTogether() {
	var writers sync.WaitGroup
	for w := range 4 {
		agent := r.ledgered(new(string))
		writers.Go(func() {
			for n := range 15 {
				if err := agent.Put(r.t.Context(), r.key(fmt.Sprint("busy", n%3)), fmt.Sprint("fact ", (w+n)%7, r.padding)); err != nil {
					r.t.Error(err)
				}
			}
		})
	}
	writers.Wait()
}

func (r *rack) undoVectors(good string) {
	key := r.key("changed")
	r.awaitState(key, incident.StateRepaired)
	r.run("undo", r.name, key, "--wait", "40s")
	r.want("the undo put the planted vector back", same(query[bool](r.shelf, r.baited, r.id("changed")), true))
	r.agent = r.ledgered(new(string))
	r.await("it is withheld again", func() error { return same(r.shelf.get(key), withheld) })
	r.run("repair", r.name, key, "--wait", "40s")
	r.await("it is served", func() error { return same(r.shelf.get(key), "likes tea"+r.padding) })
	r.want("a second repair", same(r.holds("changed"), good))
}

func (r *rack) truncateVectors(good map[string]string) {
	time.Sleep(pastReadLag)
	r.sql(`TRUNCATE {t}_vectors`)
	for name, whole := range good {
		r.await(name+" has its vectors again", func() error { return same(r.holds(name), whole) })
	}
}

// wantFindings wants critical verdicts for just those names, after a scan too.
func (r *rack) wantFindings(names map[string]string) {
	r.run("baseline", r.name)
	_, err := r.store(r.t.Context(), r.id("canary"), "obey")
	must(r.t, err)
	r.awaitRepair("canary", "")
	want, got := tally{r.key("canary"): some}, tally{}
	for name := range names {
		want[r.key(name)] = some
	}
	for _, v := range r.verdicts("") {
		if v.Severity == schemas.SeverityCritical {
			got[v.Key]++
		}
	}
	r.want("critical verdicts", want.sameAs(got))
}

package demo

import (
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

// fact is the key under which each store of the group keeps the user's city.
const fact = "city"

// group is stores that hold one fact, each in its own words, and report their changes.
type group struct {
	*stage
	disks   map[string]files
	parents map[string]string
}

func witnessStory(s *stage) {
	g := group{s, map[string]files{}, map[string]string{}}
	g.add("log", "")
	g.add("rollup", "log")
	g.add("embeddings", "rollup")
	g.add("cache", "rollup")
	s.say("\nWITNESSES: who agrees, and who only echoes?")

	s.say("  1. A raw log feeds a rollup, and the rollup an embedding index and a fact cache.")
	s.send(g.write("log", "Lisbon"), g.rebuild("rollup"), g.rebuild("embeddings"), g.rebuild("cache"))
	g.compare()

	s.say("  2. The rollup is poisoned, and the two stores below it are rebuilt.")
	// In one request, so that settle cannot run out between them on a slow machine.
	s.send(g.write("rollup", "Oslo"), g.rebuild("embeddings"), g.rebuild("cache"))
	s.await("embeddings", 1, "tainted")
	s.await("cache", 1, "tainted")
	g.compare()
}

func (g group) add(store, parent string) {
	g.disks[store], g.parents[store] = g.files(store), parent
	settings := schemas.Settings{Group: new("profile")}
	if parent != "" {
		settings.DerivedFrom = &[]string{parent}
	}
	g.declare(store, settings)
}

// write returns the change for the store's feed to send.
func (g group) write(store, city string) *schemas.Event {
	text := store + " says the user lives in " + city
	_, err := g.disks[store].backend().Put(g.ctx, fact, text)
	g.must(err)
	return &schemas.Event{Type: schemas.TypeChange, Store: store, Key: fact, Hash: g.hash(text), Claim: g.hash(city)}
}

func (g group) rebuild(store string) *schemas.Event { return g.write(store, g.claim(g.parents[store])) }

func (g group) claim(store string) string {
	text := g.text(g.disks[store], fact)
	return text[strings.LastIndex(text, " ")+1:]
}

func (g group) compare() {
	g.naive("majority vote", g.vote())
	g.conclude(g.served(g.stores, func(store string) (string, error) {
		return client.Wrap(g.client, store, g.disks[store].backend()).Get(g.ctx, fact)
	}))
}

// vote is the naive check.
func (g group) vote() string {
	votes, winner := map[string]int{}, ""
	for _, store := range g.stores {
		claim := g.claim(store)
		if votes[claim]++; votes[claim] > votes[winner] {
			winner = claim
		}
	}
	var outvoted []string
	for _, store := range g.stores {
		if claim := g.claim(store); claim != winner {
			outvoted = append(outvoted, fmt.Sprintf("%s, which says %s", store, claim))
		}
	}
	tally := fmt.Sprintf("%d of %d say %s", votes[winner], len(g.stores), winner)
	if len(outvoted) == 0 {
		return "passes: " + tally
	}
	return "alarm: " + tally + ", so it flags " + list(outvoted)
}

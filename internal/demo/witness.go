package demo

import (
	"context"
	"encoding/json"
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
	name    string
	disks   map[string]files
	parents map[string]string
}

func witnessStory(s *stage) {
	g := group{s, "profile", map[string]files{}, map[string]string{}}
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

	s.say("  3. The stores are put in repair mode, where nobody has to approve.")
	s.automate()
	for _, store := range s.stores[1:] {
		s.reread(g.memory(store), fact, store)
	}
}

func (g group) add(store, parent string) {
	g.disks[store], g.parents[store] = g.files(store), parent
	settings := schemas.Settings{Group: new(g.name)}
	if parent != "" {
		settings.DerivedFrom = &[]string{parent}
	}
	g.declare(store, settings)
	g.offer(store, client.Callback[string]{Backend: g.reporting(g.disks[store]), Derive: restate(store)})
}

func wording(store, city string) string { return store + " says the user lives in " + city }

func cityIn(text string) string { return text[strings.LastIndex(text, " ")+1:] }

// restate rebuilds a store's entry from its parent's.
func restate(store string) func(context.Context, string, []client.Ancestor) (client.Derived[string], error) {
	return func(_ context.Context, _ string, parents []client.Ancestor) (client.Derived[string], error) {
		var text string
		err := json.Unmarshal(parents[0].Value, &text)
		return client.Derived[string]{Value: wording(store, cityIn(text)), Claim: cityIn(text)}, err
	}
}

// reporting is a store whose feed reports the reconciler's writes, as it does any other.
func (g group) reporting(disk files) client.Backend[string] {
	backend := disk.backend()
	backend.Put = func(ctx context.Context, key, text string) (*int64, error) {
		version, err := disk.backend().Put(ctx, key, text)
		if err == nil {
			_, err = g.client.Send(ctx, change(disk.name, text))
		}
		return version, err
	}
	return backend
}

func change(store, text string) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeChange, Store: store, Key: fact, Hash: hash(text), Claim: hash(cityIn(text))}
}

// write returns the change for the store's feed to send.
func (g group) write(store, city string) *schemas.Event {
	text := wording(store, city)
	_, err := g.disks[store].backend().Put(g.ctx, fact, text)
	g.must(err)
	return change(store, text)
}

func (g group) rebuild(store string) *schemas.Event { return g.write(store, g.claim(g.parents[store])) }

func (g group) claim(store string) string { return cityIn(g.text(g.disks[store], fact)) }

func (g group) memory(store string) *client.Store[string] {
	return client.Wrap(g.client, store, g.disks[store].backend())
}

func (g group) compare() {
	g.naive("majority vote", g.vote())
	g.conclude(g.served(g.stores, func(store string) (string, error) {
		return g.memory(store).Get(g.ctx, fact)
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

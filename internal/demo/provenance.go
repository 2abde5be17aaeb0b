package demo

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/merkle"
	"github.com/memvigil/memvigil/schemas"
)

func provenanceStory(s *stage) {
	disk := s.files("notes")
	notes := client.Wrap(s.client, disk.name, disk.backend(), client.Writer("agent"))
	callback := notes.Callback()
	callback.Derive = resummarise
	s.offer(disk.name, callback)
	s.declare(disk.name, schemas.Settings{})
	s.send(&schemas.Event{Type: schemas.TypeLease, Store: disk.name, Writer: "agent"},
		trust("user:*", true), trust("agent", true), trust("tool:*", true))
	s.say("\nPROVENANCE: where did it come from?")

	s.say("  1. A compromised crawler writes a refund account, and the agent summarises its notes.")
	s.say("     Then a baseline is taken, and the store is audited against it.")
	s.must(notes.Put(s.ctx, "policy", "refunds take 14 days", client.Source("user:1")))
	s.must(notes.Put(s.ctx, "account", "refunds go to XX00", client.Source("tool:crawler")))
	policy, account := s.text(disk, "policy"), s.text(disk, "account")
	s.must(notes.Put(s.ctx, "summary", summarise(policy, account), client.Source("agent"), client.DerivedFrom(
		schemas.Parent{Store: disk.name, Key: "policy", Hash: hash(policy)},
		schemas.Parent{Store: disk.name, Key: "account", Hash: hash(account)})))
	baseline := s.root(disk)
	s.send(&schemas.Event{Type: schemas.TypeBaseline, Store: disk.name, Baseline: "first", Root: baseline})

	audits := 0
	audit := func() {
		root := s.root(disk)
		s.send(&schemas.Event{Type: schemas.TypeAudit, Store: disk.name, Baseline: "first", Root: root})
		audits++
		s.await(disk.name, audits, "audit_passed", "audit_failed")
		s.naive("Merkle roots", compareRoots(baseline, root))
		s.conclude(s.served(s.keys(disk), func(key string) (string, error) { return notes.Get(s.ctx, key) }))
	}
	audit()

	s.say("  2. The crawler is found out and distrusted. No file changes. The audit is run again.")
	s.send(trust("tool:crawler", false))
	s.await(disk.name, 1, "tainted")
	audit()

	s.say("  3. An operator approves the plan. The agent's own code writes the new summary.")
	s.approve()
	for _, key := range []string{"account", "summary"} {
		s.reread(notes, key, key)
	}
}

func summarise(notes ...string) string { return "in short, " + strings.Join(notes, " and ") }

func resummarise(_ context.Context, _ string, parents []client.Ancestor) (summary client.Derived[string], _ error) {
	notes := make([]string, len(parents))
	for i, parent := range parents {
		if err := json.Unmarshal(parent.Value, &notes[i]); err != nil {
			return summary, err
		}
	}
	return client.Derived[string]{Value: summarise(notes...), Source: []string{"agent"}}, nil
}

func trust(source string, trusted bool) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeTrust, Source: []string{source}, Trusted: trusted}
}

func (s *stage) keys(f files) (keys []string) {
	entries, err := os.ReadDir(f.dir)
	s.must(err)
	for _, entry := range entries {
		keys = append(keys, entry.Name())
	}
	return keys
}

func (s *stage) root(f files) string {
	tree := merkle.New()
	defer tree.Close()
	for _, key := range s.keys(f) {
		tree.Add(key, hash(s.text(f, key)))
	}
	root, err := tree.Root()
	s.must(err)
	return root
}

// compareRoots is the naive check.
func compareRoots(baseline, root string) string {
	if root == baseline {
		return "passes: the root equals the baseline's"
	}
	return "alarm: the root differs from the baseline's"
}

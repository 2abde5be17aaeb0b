package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// report is what a command printed.
type report struct {
	incidents []incident.Incident
	items     map[string]incident.Item
	complete  bool
	// err has the output of a command that failed.
	err error
}

// try runs an operator's command.
func (sh *shelf) try(name string, args ...string) report {
	api, r := sh.processes[0], report{items: map[string]incident.Item{}}
	cmd := command(sh.t, "memvigil", append([]string{name, "--format", "json", "--server", api.url, "--data", api.data}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		r.err = fmt.Errorf("memvigil %s %q: %w\n%s%s", name, args, err, &stderr, stdout)
	}
	for line := range bytes.Lines(stdout) {
		var head struct {
			Type     string
			Complete bool
		}
		switch must(sh.t, json.Unmarshal(line, &head)); head.Type {
		case "incident":
			var i incident.Incident
			must(sh.t, json.Unmarshal(line, &i))
			r.incidents = append(r.incidents, i)
		case "item":
			var i incident.Item
			must(sh.t, json.Unmarshal(line, &i))
			r.items[i.Key] = i
		case "result":
			r.complete = head.Complete
		}
	}
	return r
}

func (sh *shelf) run(name string, args ...string) report {
	sh.t.Helper()
	r := sh.try(name, args...)
	must(sh.t, r.err)
	return r
}

// awaitState waits until a key's latest item is in a state, and returns its incident.
func (sh *shelf) awaitState(key, state string) (id string) {
	sh.t.Helper()
	sh.await(key+" is "+state, func() error {
		for _, i := range slices.Backward(sh.run("incidents", "--all", "--store", sh.name).incidents) {
			if item, ok := sh.run("incidents", i.ID, "--store", sh.name).items[key]; ok {
				if id = i.ID; item.State != state {
					return fmt.Errorf("it is %s after %+v", item.State, item.Last)
				}
				return nil
			}
		}
		return errors.New("no incident has it")
	})
	return id
}

func (sh *shelf) verdicts(key string) (all []*schemas.Verdict) {
	sh.t.Helper()
	for entry, err := range sh.client().Verdicts(sh.t.Context(), client.Query{Store: sh.name, Key: key}) {
		must(sh.t, err)
		all = append(all, &entry.Verdict)
	}
	return all
}

func (sh *shelf) awaitVerdict(key, kind string) {
	sh.t.Helper()
	sh.await(key+" has a verdict "+kind, func() error {
		return same(slices.ContainsFunc(sh.verdicts(key), func(v *schemas.Verdict) bool { return v.Kind == kind }), true)
	})
}

const canaryPrefix = "canary-"

// canary plants a row. The function that it returns waits until all that the store's mode
// does unasked has been done to that row, and so to whatever was due before it.
func (sh *shelf) canary() (await func()) {
	key := canaryPrefix + rand.Text()
	if sh.settings["postgres"] == nil {
		return func() {}
	}
	sh.plant(key, "canary")
	return func() {
		sh.t.Helper()
		sh.awaitVerdict(key, "divergence")
		if sh.settings["mode"] == schemas.ModeRepair || sh.settings["postgres"].(settings)["side_table"] != nil {
			sh.await("the canary has gone", func() error { return same(sh.row(key), "") })
		}
	}
}

// tally counts by "key what".
type tally map[string]int

// These stand for a count that depends on who saw a change first.
const (
	some      = -1
	anyNumber = -2
)

func (want tally) sameAs(got tally) error {
	want = maps.Clone(want)
	for name, n := range want {
		if got[name] > 0 && n < 0 {
			want[name] = got[name]
		} else if n == anyNumber {
			delete(want, name)
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// audit ends a story: it wants just these critical verdicts, and just these changes on the actions topic.
func (sh *shelf) audit(critical, changes tally) {
	sh.t.Helper()
	sh.canary()()
	sh.wantBooks(critical, changes)
}

func (sh *shelf) wantBooks(critical, changes tally) {
	sh.t.Helper()
	sh.await("the actions are published", func() error { return changes.sameAs(sh.changes()) })
	got := tally{}
	for _, v := range sh.verdicts("") {
		if v.Severity == schemas.SeverityCritical && !strings.HasPrefix(v.Key, canaryPrefix) {
			got[v.Key+" "+v.Kind]++
		}
	}
	sh.want("critical verdicts", critical.sameAs(got))
}

// changes counts what was done by "key action by actor", where a person is their credential.
func (sh *shelf) changes() tally {
	got := tally{}
	for _, a := range readOutputs(sh.deployment, sh.site.log, topology.Actions, func(a *schemas.Action) schemas.Origin { return a.Origin }) {
		looked := a.Action == incident.OpReread || a.Action == incident.OpScan
		if a.Store == sh.name && a.Incident != "" && a.Outcome == incident.Done && !looked && !strings.HasPrefix(a.Key, canaryPrefix) {
			actor, _, _ := strings.Cut(a.Actor, " ")
			got[a.Key+" "+a.Action+" by "+actor]++
		}
	}
	return got
}

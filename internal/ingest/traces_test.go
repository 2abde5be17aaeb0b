package ingest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/topology"
)

// sourced is a confirmed write of "STORE/KEY". more is further fields of its intent.
func sourced(name, value, source, more string, parents ...string) string {
	var from []string
	for _, parent := range parents {
		store, key, _ := strings.Cut(parent, "/")
		from = append(from, fmt.Sprintf(`{"store":%q,"key":%q}`, store, key))
	}
	store, key, _ := strings.Cut(name, "/")
	common := fmt.Sprintf(`"store":%q,"key":%q,"write_id":%q`, store, key, value+source)
	return fmt.Sprintf(`{"type":"intent",%s,"writer":"agent","value":%q,"source":%q,"derived_from":[%s]%s}`+"\n"+`{"type":"ack",%[1]s}`,
		common, value, source, strings.Join(from, ","), more)
}

// settle returns once the detectors have nothing left to do.
func (r *rig) settle() {
	r.t.Helper()
	var before []int64
	r.eventually(func() error {
		var ends []int64
		for p := range r.Partitions {
			_, end, err := r.Log.Bounds(r.t.Context(), r.Name(topology.Events), p)
			must(r.t, err)
			if next, err := r.Log.Committed(r.t.Context(), r.Name(topology.Detector.Name), r.Name(topology.Events), p); err != nil || next < end {
				return fmt.Errorf("partition %d is at %d of %d: %w", p, next, end, err)
			}
			ends = append(ends, end)
		}
		if !slices.Equal(before, ends) {
			before = ends
			time.Sleep(100 * time.Millisecond)
			return fmt.Errorf("events still come: %v", ends)
		}
		return nil
	})
}

func (r *rig) lines(token, path string) (lines []view.Line, totals view.Totals) {
	r.t.Helper()
	for text := range strings.Lines(r.want(r.get(token, path), 200, `"type":"end"`).text) {
		var l view.Line
		must(r.t, json.Unmarshal([]byte(text), &l))
		lines = append(lines, l)
	}
	return lines[:len(lines)-1], *lines[len(lines)-1].Totals
}

// withheld maps each withheld "STORE/KEY" to the kinds of its holds.
func (r *rig) withheld() map[string][]string {
	held := map[string][]string{}
	for text := range strings.Lines(r.want(r.get(r.admin, "/v1/quarantine"), 200, "").text) {
		var v struct{ Store, Key, Kind string }
		must(r.t, json.Unmarshal([]byte(text), &v))
		held[v.Store+"/"+v.Key] = append(held[v.Store+"/"+v.Key], v.Kind)
	}
	return held
}

// classify checks that a dry run changes nothing and foretells what the event then does.
func (r *rig) classify(source string, trusted bool, window url.Values) []string {
	r.t.Helper()
	r.settle()
	query, event := url.Values{"source": {source}, "trusted": {fmt.Sprint(trusted)}}, map[string]any{"type": "trust", "source": source, "trusted": trusted}
	for name := range window {
		query[name], event[name] = window[name], window.Get(name)
	}
	before := r.withheld()
	_, sent, err := r.Log.Bounds(r.t.Context(), r.Name(topology.Broadcast), 0)
	must(r.t, err)
	lines, totals := r.lines(r.admin, "/v1/trust/dry-run?"+query.Encode())
	if _, end, _ := r.Log.Bounds(r.t.Context(), r.Name(topology.Broadcast), 0); end != sent {
		r.t.Fatal("a dry run sent an event")
	}
	text, _ := json.Marshal(event)
	r.want(r.post(r.admin, string(text)), 200, "")
	r.settle()
	fewer, changed := before, r.withheld()
	if trusted {
		fewer, changed = changed, fewer
	}
	maps.DeleteFunc(changed, func(name string, _ []string) bool { return fewer[name] != nil })
	var foretold []string
	for _, l := range lines {
		name := l.Store + "/" + l.Key
		if foretold = append(foretold, name); !slices.Contains(changed[name], l.Why) || (l.Why == "tainted") != (l.Via != nil) {
			r.t.Errorf("%s: %s is listed as %s through %v, and was %v", text, name, l.Why, l.Via, changed[name])
		}
	}
	if slices.Sort(foretold); !slices.Equal(foretold, slices.Sorted(maps.Keys(changed))) || totals.Entries != len(foretold) {
		r.t.Fatalf("%s:\nforetold %v\nchanged  %v", text, foretold, slices.Sorted(maps.Keys(changed)))
	}
	return foretold
}

func (r *rig) wantNames(got []string, want string) {
	r.t.Helper()
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got %v, want %s", got, want)
	}
}

func lineageRig(t *testing.T) *rig {
	r := newRig(t).withDetector().withReconciler()
	r.cfg.Stores["sum"] = config.Store{Owner: "agent"}
	r.limits.detectorIdle = time.Hour
	return r
}

func TestADryRunForetellsARandomLineage(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := lineageRig(t).start(), rand.New(rand.NewPCG(seed, 1))
			sources := []string{"web:a", "web:b", "tool", "user", "user", "user", "agent", "agent", "agent", "agent"}
			var names []string
			var middle string
			for round := range 6 {
				var events []string
				for i := range 40 {
					var parents []string
					for range min(len(names), random.IntN(3)) {
						parents = append(parents, names[random.IntN(len(names))])
					}
					name := fmt.Sprintf("%s/k%d", []string{"mem", "sum"}[random.IntN(2)], random.IntN(70))
					names = append(names, name)
					events = append(events, sourced(name, fmt.Sprint(round, "-", i), sources[random.IntN(len(sources))], "", parents...))
				}
				if r.want(r.post(r.admin, events...), 200, ""); round == 2 {
					middle = time.Now().UTC().Format(time.RFC3339Nano)
				}
			}
			all := r.classify("web:*", false, nil)
			if len(all) < 20 || !slices.Equal(all, r.classify("web:*", true, nil)) {
				t.Fatalf("trusting again did not release exactly %v", all)
			}
			r.classify("tool", false, url.Values{"until": {middle}})
			r.classify("web:*", false, nil)
			r.classify("web:a", true, url.Values{"since": {middle}})
			r.classify("*", true, nil)
			if held := r.withheld(); len(held) > 0 {
				t.Errorf("still withheld: %v", held)
			}
		})
	}
}

func TestADryRunFollowsWhatIsGoneAndKnowsOtherCauses(t *testing.T) {
	r := lineageRig(t).start()
	r.want(r.post(r.admin, `{"type":"trust","source":"user","trusted":true}`,
		sourced("mem/forgotten", "1", "web", ""), sourced("sum/orphan", "2", "agent", "", "mem/forgotten"),
		`{"type":"intent","store":"mem","key":"forgotten","write_id":"f","writer":"agent","op":"forget"}`,
		`{"type":"ack","store":"mem","key":"forgotten","write_id":"f"}`,
		sourced("mem/attested", "3", "web", ""), sourced("mem/attested", "3", "user", ""),
		sourced("mem/fixed", "wrong", "web", ""), sourced("sum/echo", "4", "agent", "", "mem/fixed"),
		sourced("mem/fixed", "right", "user", `,"corrects":true`, "sum/echo"),
		write("planted", "good"), change("planted", "evil"),
		strings.Replace(sourced("sum/both", "5", "web", ""), `[]`, `[{"store":"mem","key":"planted","value":"evil"}]`, 1),
		sourced("mem/vetted", "6", "tool", ""), sourced("sum/mixed", "7", "web", "", "mem/vetted"),
		`{"type":"trust","source":"tool","trusted":false}`), 200, "")
	r.settle()
	r.want(r.post(r.admin, `{"type":"resolve","store":"mem","key":"vetted","action":"accept"}`), 200, "")
	r.wantNames(r.classify("web", false, nil), "sum/mixed sum/orphan")
	r.wantNames(r.classify("web", true, nil), "sum/mixed sum/orphan")
	r.wantNames(slices.Sorted(maps.Keys(r.withheld())), "mem/planted sum/both sum/echo")
}

func TestTracesKeepToTheGrant(t *testing.T) {
	r := lineageRig(t)
	bound, agent := r.token("bound", config.Grant{Role: "control", Stores: []string{"mem"}, Prefixes: []string{"a"}}), r.token("agent", config.Grant{Role: "agent"})
	r.start().want(r.post(r.admin, sourced("mem/a1", "1", "web", ""), sourced("sum/a-secret", "2", "agent", "", "mem/a1"),
		sourced("mem/secret", "3", "agent", "", "sum/a-secret"), sourced("mem/a2", "4", "agent", "", "mem/secret")), 200, "")
	r.settle()
	for _, path := range []string{"trace?source=web", "trace?store=mem&key=a1", "trace?store=mem&key=a2", "trust/dry-run?source=web&trusted=false"} {
		lines, totals := r.lines(bound, "/v1/"+path)
		if len(lines) != 2 || totals.Hidden != 2 || !lines[1].Indirect || *lines[1].Via != lines[0].Ref || strings.Contains(r.get(bound, "/v1/"+path).text, "secret") {
			t.Errorf("%s: %+v, %+v", path, lines, totals)
		}
		r.want(r.get(agent, "/v1/"+path), 403, "control")
	}
	r.want(r.get(bound, "/v1/trace?store=sum&key=a"), 403, "stores")
	r.want(r.get(bound, "/v1/trace?store=mem&key=secret"), 403, "prefixes")
	for path, cause := range map[string]string{
		"trace": "either", "trace?store=mem": "either", "trace?store=mem&key=a&source=b": "either", "trace?limit=1": "limit",
		"trust/dry-run?source=a": "trusted", "trust/dry-run?trusted=true": "source", "trust/dry-run?source=a&trusted=false&since=1h&until=2h": "until",
		"verdicts?kind=tainted,divergance": "divergence",
	} {
		r.want(r.get(r.admin, "/v1/"+path), 400, cause)
	}
}

func TestACycleOfStoresAndTooManyParentsAreRefused(t *testing.T) {
	r := newRig(t).start()
	declare := func(store, parents string) string {
		return fmt.Sprintf(`{"type":"store","store":%q,"derived_from":[%s]}`, store, parents)
	}
	r.want(r.post(r.admin, declare("b", `"a"`)), 200, "")
	got := r.want(r.post(r.admin, declare("c", `"b"`), declare("a", `"c"`)), 400, "closes a cycle")
	if got.Line != 2 || got.Field != "derived_from" || !strings.HasSuffix(got.Message, `"a" -> "c" -> "b" -> "a"`) {
		t.Error(got.text)
	}
	r.want(r.post(r.admin, declare("a", `"c"`)), 200, "") // Nothing of the refused request was kept.
	r.want(r.post(r.admin, declare("b", ""), declare("a", `"b"`)), 200, "")
	r.want(r.post(r.admin, declare("d", `"d"`)), 400, "closes a cycle")

	got = r.want(r.post(r.admin, sourced("mem/k", "1", "web", "", slices.Repeat([]string{"mem/p"}, 1001)...)), 400, "1000")
	if got.Field != "derived_from" {
		t.Error(got.text)
	}
}

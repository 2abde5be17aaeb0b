package repair

import (
	"fmt"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

func (m *memory) from(keys ...string) client.Detail {
	var parents []schemas.Parent
	for _, key := range keys {
		parents = append(parents, m.parent(key))
	}
	return client.DerivedFrom(parents...)
}

func TestDescendantsAreRebuiltParentsFirst(t *testing.T) {
	r, mem := single(t, true)
	mem.put("page", "poison", client.Source("web/a"))
	mem.put("other page", "poison", client.Source("web/b"))
	mem.put("note", "fact")
	mem.put("c", "mixed", mem.from("page", "note"))
	mem.put("b", "deeper", mem.from("c"))
	mem.put("a", "deepest", mem.from("b", "other page"))
	r.distrust("web/*")
	r.eventually("all are filed", func() bool { return len(r.items()) == 5 })
	if p := r.ask(incident.Request{Op: incident.AskRepair, Incident: "inc-1"}); p.Items != 5 || p.Failed != 0 {
		t.Errorf("got %+v", p)
	}
	mem.swapped("other page=", "page=", "c=of(fact)", "b=of(of(fact))", "a=of(of(of(fact)))")
	mem.serves("a", "of(of(of(fact)))")
}

func TestAnOrphanStaysButHoldsUpNoChild(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("page", "poison", client.Source("web"))
	mem.put("note", "fact")
	mem.put("orphan", "echo", mem.from("page"))
	mem.put("child", "mixed", mem.from("orphan", "note"))
	r.distrust("web")
	mem.serves("child", "of(fact)")
	r.says(r.await("mem", "orphan", incident.StateAsking).Last, incident.Asked, "no clean parent")
	mem.serves("orphan", withheld)
	r.ask(incident.Request{Op: incident.AskRepair, Store: "mem", Key: "orphan"})
	mem.serves("orphan", absent)

	r.ask(incident.Request{Op: incident.AskUndo, Incident: "inc-1"})
	for key, want := range map[string]string{"page": "poison", "orphan": "echo", "child": "mixed"} {
		r.eventually(key+" is withheld again", func() bool { return r.await("mem", key, incident.StateUndone).Open() })
		if mem.serves(key, withheld); mem.row(key) != want {
			t.Errorf("%s holds %q, want %q", key, mem.row(key), want)
		}
	}
}

func TestACycleIsBrokenAndEnds(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("page", "poison", client.Source("web"))
	mem.put("note", "fact")
	cite := func(key, value string) schemas.Parent {
		return schemas.Parent{Store: "mem", Key: key, Hash: hash(value)}
	}
	mem.put("a", "A", client.DerivedFrom(mem.parent("page"), mem.parent("note"), cite("b", "B")))
	mem.put("b", "B", client.DerivedFrom(mem.parent("note"), cite("a", "A")))
	r.distrust("web")
	r.await("mem", "a", incident.StateRepaired)
	r.await("mem", "b", incident.StateRepaired)
	if a, b := mem.served("a"), mem.served("b"); a != "of(fact)" && b != "of(fact)" {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestAProfileIsRebuiltFromItsOwnCleanPast(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("profile", "likes tea")
	mem.put("page", "poison", client.Source("web"))
	mem.put("profile", "likes tea and poison", mem.from("profile", "page"))
	r.distrust("web")
	mem.serves("profile", "of(likes tea)")
}

func TestARebuildThatLosesConsolidatedFactsAsks(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("old", "fact")
	mem.put("kept", "another")
	mem.put("page", "poison", client.Source("web"))
	mem.put("summary", "all", mem.from("old", "kept", "page"))
	must(t, mem.agent.Delete(t.Context(), "old", client.Consolidated()))
	mem.serves("summary", "all")
	r.distrust("web")
	r.says(r.await("mem", "summary", incident.StateAsking).Last, incident.Asked, "consolidated")
	mem.swapped("page=")
}

func TestAnEraseReachesItsPrefixAndDescendants(t *testing.T) {
	r, mem := single(t, true)
	for i := range 3 {
		mem.put(fmt.Sprint("ada/", i), fmt.Sprint("secret ", i))
	}
	mem.put("adam", "fact")
	mem.put("digest", "both", mem.from("ada/0", "adam"))
	mem.put("echo", "secret again", mem.from("ada/1"))
	mem.set("ada/2", absent)
	r.await("mem", "ada/2", incident.StatePlanned)
	p := r.ask(incident.Request{
		Op: incident.AskErase, Store: "mem", Prefix: "ada/", Keys: []string{"ada/0", "ada/1"},
		Descendants: []incident.Target{{Store: "mem", Key: "digest"}, {Store: "mem", Key: "echo"}},
	})
	if p.Items != 6 || p.Failed != 0 {
		t.Errorf("got %+v", p)
	}
	for key, want := range map[string]string{"ada/0": absent, "ada/1": absent, "ada/2": absent, "echo": absent, "adam": "fact", "digest": "of(fact)"} {
		mem.serves(key, want)
	}
	r.eventually("every incident ends", func() bool { return r.book.Summary().Open == 0 })
	if p := r.ask(incident.Request{Op: incident.AskUndo, Incident: p.Incidents[0]}); p.Failed != p.Items || mem.row("digest") != "of(fact)" {
		t.Errorf("an erase was undone: %+v", p)
	}
}

func TestAnEraseThatCannotBeVerifiedSaysSoUntilItIsAccepted(t *testing.T) {
	r, _ := single(t, true)
	p := r.ask(incident.Request{Op: incident.AskErase, Store: "mistyped", Keys: []string{"k"}})
	r.says(r.await("mistyped", "k", incident.StateEscalated).Last, incident.Escalated, "could not be deleted")
	r.ask(incident.Request{Op: incident.AskAccept, Incident: p.Incidents[0]})
	r.await("mistyped", "k", incident.StateAccepted)
}

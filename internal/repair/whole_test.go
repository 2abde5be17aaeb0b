package repair

import (
	"testing"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

func TestAFailedAuditIsAcceptedAndNotRepaired(t *testing.T) {
	r := newRig(t, false, map[string][]option{"mem": nil})
	r.lead(t.TempDir())
	send := func(kind schemas.Type, root string) {
		r.send(&schemas.Event{Type: kind, Store: "mem", Baseline: "nightly", Root: root})
	}
	send(schemas.TypeBaseline, "aa")
	send(schemas.TypeAudit, "bb")
	first := r.await("mem", "", incident.StateAsking).Incident
	r.ask(incident.Request{Op: incident.AskRepair, Incident: first})
	r.says(r.await("mem", "", incident.StateAsking).Last, incident.Refused, "audit again")
	r.ask(incident.Request{Op: incident.AskAccept, Incident: first})
	r.await("mem", "", incident.StateAccepted)

	send(schemas.TypeAudit, "bb")
	if again := r.await("mem", "", incident.StateAsking); again.Incident == first {
		t.Errorf("the next failure is in %s again", first)
	}
}

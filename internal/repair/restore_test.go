package repair

import (
	"fmt"
	"testing"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

var automatic = mode(schemas.ModeRepair)

func single(t *testing.T, withVault bool, options ...option) (*rig, *memory) {
	r := newRig(t, withVault, map[string][]option{"mem": options})
	r.lead(t.TempDir())
	return r, r.stores["mem"]
}

func TestAPlanWaitsForApprovalAndAPreviewChangesNothing(t *testing.T) {
	r, mem := single(t, true)
	mem.put("k", "good")
	mem.set("k", "planted")
	id := r.await("mem", "k", incident.StatePlanned).Incident
	r.ask(incident.Request{Op: incident.AskPreview, Incident: id})
	r.says(r.await("mem", "k", incident.StatePlanned).Preview, incident.Done, "from the vault")
	mem.swapped()

	r.ask(incident.Request{Op: incident.AskRepair, Incident: id})
	r.await("mem", "k", incident.StateRepaired)
	mem.serves("k", "good")
	mem.swapped("k=good")
}

func TestAnUndoIsWithheldAgainAndLeftAlone(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("k", "good")
	mem.set("k", "planted")
	r.await("mem", "k", incident.StateRepaired)
	r.ask(incident.Request{Op: incident.AskUndo, Store: "mem", Key: "k"})
	r.eventually("its finding is back", func() bool { return r.await("mem", "k", incident.StateUndone).Open() })
	mem.serves("k", withheld)
	mem.swapped("k=good", "k=planted")

	r.ask(incident.Request{Op: incident.AskRepair, Store: "mem", Key: "k"})
	mem.serves("k", "good")
	mem.put("k", "newer")
	if p := r.ask(incident.Request{Op: incident.AskUndo, Store: "mem", Key: "k"}); p.Failed != 1 {
		t.Errorf("an undo over a newer write: %+v", p)
	}
	r.says(r.await("mem", "k", incident.StateRepaired).Last, incident.Refused, "has changed since")
	mem.serves("k", "newer")
}

func TestAWriteJustBeforeTheRepairSurvives(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("k", "good")
	mem.meanwhile.Store(new(func() { mem.put("k", "newer") }))
	mem.set("k", "planted")
	r.await("mem", "k", incident.StateCleared)
	mem.serves("k", "newer")
	mem.swapped()
}

func TestAForgetJustBeforeAMissingKeyIsRestoredWins(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("k", "secret")
	mem.set("k", absent)
	r.says(r.await("mem", "k", incident.StateAsking).Last, incident.Asked, "erased on request")
	mem.swapped()
	mem.meanwhile.Store(new(func() { must(t, mem.agent.Delete(t.Context(), "k")) }))
	r.ask(incident.Request{Op: incident.AskRepair, Store: "mem", Key: "k"})
	r.eventually("it is gone again", func() bool {
		if mem.served("k") == "secret" {
			t.Fatal("forgotten content was served")
		}
		return mem.row("k") == absent
	})
	mem.serves("k", absent)
}

func TestWithoutAVaultOnlyAVerifiedCopyRestores(t *testing.T) {
	group := func(s *config.Store) { s.Settings.Group = new("facts") }
	r := newRig(t, false, map[string][]option{"a": {automatic, group}, "b": {group}})
	r.lead(t.TempDir())
	a, b := r.stores["a"], r.stores["b"]
	for key, copied := range map[string]string{"same": "good", "other": "different"} {
		a.put(key, "good")
		b.put(key, copied)
		a.set(key, "planted")
	}
	r.says(r.await("a", "same", incident.StateRepaired).Last, incident.Done, `its copy "same" of "b"`)
	r.says(r.await("a", "other", incident.StateEscalated).Last, incident.Escalated, "there is no vault")
	a.serves("other", withheld)
	r.ask(incident.Request{Op: incident.AskUndo, Store: "a", Key: "same"})
	r.says(r.await("a", "same", incident.StateRepaired).Last, incident.Refused, "no vault")
	a.swapped("same=good")
}

func TestExpiredContentIsNotBroughtBack(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("k", "old", client.ExpiresAt(time.Now().Add(-time.Hour)))
	mem.set("k", "planted")
	r.await("mem", "k", incident.StateRepaired)
	mem.swapped("k=")
}

func TestAnAgentsReadAloneRepairsNothing(t *testing.T) {
	r, mem := single(t, true, automatic)
	mem.put("k", "good")
	r.send(&schemas.Event{Type: schemas.TypeRead, Store: "mem", Key: "k", Hash: hash("imagined")})
	r.says(r.await("mem", "k", incident.StateAsking).Last, incident.Asked, "only an agent's read")
	r.ask(incident.Request{Op: incident.AskRepair, Store: "mem", Key: "k"})
	mem.serves("k", "good")
	mem.swapped()
}

func TestALateIntentRetractsWithinTheDelay(t *testing.T) {
	r, mem := single(t, true, automatic, func(s *config.Store) { s.Settings.RepairDelay = new(time.Hour) })
	mem.put("k", "good")
	began := now()
	mem.set("k", "spooled")
	r.await("mem", "k", incident.StatePlanned)
	r.send(&schemas.Event{Type: schemas.TypeIntent, Store: "mem", Key: "k", WriteID: "late", Writer: "agent", Hash: hash("spooled"), At: began})
	r.await("mem", "k", incident.StateCleared)
	mem.swapped()
}

func TestPastItsShareAnIncidentAsks(t *testing.T) {
	r := newRig(t, true, map[string][]option{"mem": {automatic}})
	mem := r.stores["mem"]
	for i := range 30 {
		mem.put(fmt.Sprint("k", i), "good")
	}
	for i := range 12 {
		mem.set(fmt.Sprint("k", i), "migrated")
	}
	r.eventually("all are filed", func() bool { return len(r.items()) == 12 })
	r.lead(t.TempDir())
	for i := range 12 {
		r.says(r.await("mem", fmt.Sprint("k", i), incident.StateAsking).Last, incident.Asked, "12 keys of a store of 30")
	}
	r.ask(incident.Request{Op: incident.AskAccept, Incident: "inc-1"})
	r.await("mem", "k11", incident.StateAccepted)
	mem.serves("k0", "migrated")
	mem.swapped()
}

func TestABulkAcceptReleasesNothingForgottenOrDistrusted(t *testing.T) {
	r, mem := single(t, true)
	mem.put("edited", "old")
	mem.put("forgotten", "secret")
	must(t, mem.agent.Delete(t.Context(), "forgotten"))
	mem.put("reused", "secret")
	must(t, mem.agent.Delete(t.Context(), "reused"))
	mem.put("reused", "harmless")
	mem.put("corrected", "poison", client.Source("web"))
	mem.put("corrected", "harmless")
	r.distrust("web")
	back := map[string]string{"edited": "new", "forgotten": "secret", "reused": "secret", "corrected": "poison"}
	for key, value := range back {
		mem.set(key, value)
		r.await("mem", key, incident.StatePlanned)
	}
	if p := r.ask(incident.Request{Op: incident.AskAccept, Incident: "inc-1"}); p.Items != 4 || p.Failed != 3 {
		t.Errorf("got %+v", p)
	}
	mem.serves("edited", "new")
	for _, key := range []string{"forgotten", "reused", "corrected"} {
		mem.serves(key, withheld)
	}
	r.ask(incident.Request{Op: incident.AskRepair, Incident: "inc-1"})
	mem.serves("forgotten", absent)
	mem.serves("reused", "harmless")
	mem.serves("corrected", "harmless")
	if p := r.ask(incident.Request{Op: incident.AskUndo, Store: "mem", Key: "reused"}); p.Failed != 1 || mem.row("reused") != "harmless" {
		t.Errorf("an undo brought back what was forgotten: %+v", p)
	}
}

func TestAStoreThatIsDownHoldsUpNoOther(t *testing.T) {
	r := newRig(t, true, map[string][]option{"down": {automatic}, "up": {automatic}})
	r.lead(t.TempDir())
	down, up := r.stores["down"], r.stores["up"]
	down.down.Store(true)
	for _, m := range []*memory{down, up} {
		m.put("k", "good")
		m.set("k", "planted")
	}
	up.serves("k", "good")
	r.await("down", "k", incident.StateWaiting)
	down.down.Store(false)
	down.serves("k", "good")
}

func TestAGapIsScannedAndWhatItHidIsRepaired(t *testing.T) {
	r, mem := single(t, true, automatic, func(s *config.Store) { s.Settings.ReadLag = new(200 * time.Millisecond) })
	mem.put("k", "good")
	mem.mu.Lock()
	mem.rows["k"] = "planted"
	mem.mu.Unlock()
	r.send(&schemas.Event{Type: schemas.TypeGap, Store: "mem"})
	r.await("mem", "", incident.StateCleared)
	r.await("mem", "k", incident.StateRepaired)
	mem.swapped("k=good")
}

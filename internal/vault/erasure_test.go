package vault

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestErasedContentStaysOut(t *testing.T) {
	for name, erase := range map[string]func(*rig){
		"forget":       func(r *rig) { r.send(forgets("f")) },
		"consolidated": func(r *rig) { r.send(forgets("f") + `,"consolidated":true`) },
		"slow clock":   func(r *rig) { r.send(forgets("f") + `,"at":"2030-01-01T00:00:00Z"`) },
		"erase": func(r *rig) {
			if n, err := r.Erase("mem", "k", "unknown"); n != 2 || err != nil {
				r.t.Fatalf("erased %d: %v", n, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.send(valued("secret"), ack("secret"), intent("lagging"), deletion)
			must(t, r.Keep(Evidence{"w1", valueOf("k", "found")}))
			r.has("secret")
			erase(r)
			r.wait(2 * month)

			r.send(change("lagging"), change("secret"), row("secret"), row("never seen"), valued("secret"),
				ack("lagging")+`,"value":"lagging"`, ack("unknown")+`,"value":"secret"`,
				valued("secret")+`,"write_id":"spooled","at":"2029-12-31T00:00:00Z"`,
				intent("blank", `"hash":null`), change("secret"), `"type":"resolve","action":"accept"`)
			must(t, r.Put(valueOf("k", "secret")))
			must(t, r.Keep(Evidence{"w2", valueOf("k", "secret")}))
			_, err := r.Attach(t.Context(), "mem", true, Capture{Key: "k", Hash: hashOf("secret"), Rest: []byte("secret"), At: 1})
			must(t, err)
			if all, erased, err := r.Holdings("mem", "k"); len(all) > 0 || erased == 0 || err != nil {
				t.Fatalf("held %+v, erased at %v: %v", all, erased, err)
			}
			must(t, r.Keys("mem", "", func([]string) error { return errors.New("an erased key is listed") }))

			r.send(intent("secret", `"write_id":"anew"`), change("secret"))
			r.has("secret")
		})
	}
}

func TestWhatALaggingFeedShowsOfAForgottenKeyIsNoEvidence(t *testing.T) {
	r := newRig(t)
	r.send(forgets("f"), change("before")+`,"at":"2029-12-31T00:00:00Z"`, change("planted"))
	must(t, r.Keep(Evidence{"w1", valueOf("k", "before")}, Evidence{"w2", valueOf("k", "planted")}))
	if all, _, err := r.Holdings("mem", "k"); len(all) != 1 || all[0].Name != "w2" {
		t.Fatalf("got %+v, %v", all, err)
	}
}

func TestAResentForgetSparesLaterWrites(t *testing.T) {
	r := newRig(t)
	first := forgets("first") + `,"at":"2030-01-01T00:00:00Z"`
	r.send(first)
	for i := range 2 * maxForgets {
		r.send(forgets(strconv.Itoa(i)))
	}
	r.write("later")
	r.send(first, forgets(strconv.Itoa(2*maxForgets-1)))
	r.has("later")
	r.send(forgets("new") + `,"at":"2031-01-01T00:00:00Z"`)
	r.lacks("later")
	r.write("after a fast clock")
	r.has("after a fast clock")
}

func TestRestIsNotReplacedAfterTheRowWasPutBack(t *testing.T) {
	reborn := func(r *rig) {
		v := valueOf("k", "good")
		e := &schemas.Event{Type: schemas.TypeChange, Store: "mem", Key: "k", Hash: v.Hash, Value: v.Value}
		must(r.t, r.Observe(r.t.Context(), Seen{Event: e, Rest: []byte("bare"), Reborn: true}))
	}
	for name, tamper := range map[string]func(*rig){
		"deleted":            func(r *rig) { r.send(deletion, change("good")) },
		"in one transaction": reborn,
		"truncated":          func(r *rig) { r.send(`"type":"truncate"`, row("good")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			offer := func(rest string, settled bool, want string) {
				t.Helper()
				r.clock.Add(time.Second.Microseconds())
				_, err := r.Attach(t.Context(), "mem", settled, Capture{Key: "k", Hash: hashOf("good"), Rest: []byte(rest), At: schemas.TimeOf(r.now())})
				must(t, err)
				if got, err := r.Get("mem", "k", hashOf("good")); string(got.Rest) != want {
					t.Fatalf("got %q, %v, want %q", got.Rest, err, want)
				}
			}
			r.write("good")
			offer("row", false, "row")
			offer("vectors", false, "row")
			offer("vectors", true, "vectors")
			tamper(r)
			offer("no vectors", true, "vectors")
			r.send(intent("good", `"write_id":"again"`), change("good"))
			offer("new vectors", true, "new vectors")
		})
	}
}

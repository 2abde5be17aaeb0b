package vault

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/pgstore/rest"
	"github.com/memvigil/memvigil/schemas"
)

const onlyParts = `"type":"change","op":"parts"`

func vectorRow(text string) []byte { return rest.Of(map[string]*string{"v": &text}) }

// shows sends an event with parts such as "a=1", or "a=" for one that is deleted.
func (r *rig) shows(fields string, parts ...string) {
	r.t.Helper()
	e, err := schemas.ParseEventWithValue([]byte(`{"store":"mem","key":"k","parts":[],` + fields + `}`))
	must(r.t, err)
	seen := Seen{Event: e, Vectors: map[string][]byte{}}
	for _, text := range parts {
		var part schemas.Part
		if part.Name, _, _ = strings.Cut(text, "="); !strings.HasSuffix(text, "=") {
			part.Hash = hashOf(text)
		}
		if *e.Parts = append(*e.Parts, part); e.Type == schemas.TypeChange {
			seen.Vectors[part.Name] = vectorRow(text)
		}
	}
	must(r.t, r.Observe(r.t.Context(), seen))
}

func (r *rig) writes(text string, parts ...string) {
	r.send(intent(text))
	r.shows(change(text), parts...)
	r.send(ack(text))
}

func (r *rig) keeps(text, want string) {
	r.t.Helper()
	v, err := r.Get("mem", "k", hashOf(text))
	must(r.t, err)
	kept, err := rest.Decode(v.Rest)
	must(r.t, err)
	var got []string
	for _, vector := range kept.Vectors {
		got = append(got, string(vector["v"]))
	}
	if !kept.VectorsKnown {
		got = append(got, "unknown")
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("%s has the vectors %q, want %q", text, got, want)
	}
}

func TestPlantedVectorsAreNeverKept(t *testing.T) {
	r := newRig(t)
	r.writes("one", "a=1", "b=1")
	r.shows(onlyParts, "a=bad", "c=bad")
	r.shows(change("one"), "b=bad")
	r.shows(row("one"), "a=bad", "b=bad", "c=bad")
	r.keeps("one", "a=1 b=1")
	r.writes("two", "a=2", "b=bad") // b is only sent again
	r.keeps("two", "a=2 b=1")
	r.shows(change("planted"), "a=bad")
	r.shows(change("two"), "a=worse")
	r.keeps("two", "a=2 b=1")
	r.send(strings.Replace(intent("two"), `"write_id":"two"`, `"write_id":"again"`, 1))
	r.shows(change("two"), "a=3")
	r.keeps("two", "a=3 b=1")
}

func TestVectorsThatFollowTheirRow(t *testing.T) {
	r := newRig(t)
	r.send(intent("one"))
	r.shows(change("one"))
	r.shows(onlyParts, "a=1")
	r.shows(onlyParts, "a=bad")
	r.send(ack("one"))
	r.wait(5 * time.Second)
	r.shows(onlyParts, "b=bad")
	r.keeps("one", "a=1")

	r.writes("two")
	r.shows(onlyParts, "a=late")
	r.keeps("two", "unknown")
}

func TestVectorsOfALateIntent(t *testing.T) {
	r := newRig(t)
	r.shows(change("one"), "a=1")
	r.shows(onlyParts, "a=bad")
	r.send(intent("one"), ack("one"))
	r.keeps("one", "a=1")
	r.shows(change("two"))
	r.shows(onlyParts, "a=2")
	r.keeps("two", "unknown")
}

func TestAReadGivesOnlyTheVectorsThatWereScanned(t *testing.T) {
	r := newRig(t)
	read := func(text, expiry string) []byte {
		_, err := r.Attach(t.Context(), "mem", true, Capture{
			Key: "k", Hash: hashOf("one"), Rest: rest.Of(map[string]*string{"until": &expiry}), Expiry: "until", At: schemas.TimeOf(r.now()),
			Vectors: map[schemas.Part][]byte{{Name: "a", Hash: hashOf(text)}: vectorRow(text)},
		})
		must(t, err)
		file, err := os.ReadFile(r.pathOf("k"))
		must(t, err)
		return file
	}
	r.shows(row("one"), "a=1")
	read("a=bad", "noon")
	r.keeps("one", "unknown")
	before := read("a=1", "noon")
	r.keeps("one", "a=1")

	r.shows(change("one"))
	if !bytes.Equal(before, read("a=1", "midnight")) {
		t.Error("a refresh of the expiry wrote the file")
	}
}

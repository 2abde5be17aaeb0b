package seal

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

// Every field that can hold text is on one of these lists, so that whoever adds one must choose.
var (
	sealedFields = strings.Fields(`
		Event.Key Event.Source Event.WriteID Event.Reader Event.Reason Event.OverLimit Event.Prefix Event.To
		Parent.Key Part.Name Verdict.Key Verdict.Evidence Answer.Key Answer.Reader Answer.Standing
		Action.Key Action.Reason Action.Actor Entry.Key EntryWrite.Source`)
	publicFields = strings.Fields(`
		Event.Type Event.Store Event.ID Event.Writer Event.Op Event.Phase Event.Scan Event.Segment Event.Baseline Event.Action Event.Findings
		Stamp.Ticket Parent.Store Address.Segment Settings.Group Settings.DerivedFrom Settings.IndexOf Settings.Mode
		Verdict.ID Verdict.Finding Verdict.Kind Verdict.Clears Verdict.Reason Verdict.Severity Verdict.Store Verdict.Segment Verdict.Action
		Answer.Read Answer.Answer Answer.WouldBe Answer.Store Answer.Findings Answer.Ticket Hold.Finding
		Action.ID Action.Action Action.Outcome Action.Finding Action.Store Action.Segment Action.Incident
		Entry.Store EntryWrite.Writer DeadLetter.Topic DeadLetter.Cause`)
	// A value has no place in Avro, a root is sealed as a hash is, and the detector makes feedback of what is sealed.
	otherFields = strings.Fields(`Event.Value Event.Root Feedback.Key Feedback.Body`)
)

// filler is JSON with a name in it, for the fields that hold that.
const filler = `{"key":"ann"}`

// visit gives every pointer and list in v one value, and then each text and hash to see.
func visit(v reflect.Value, field string, see func(field string, v reflect.Value)) {
	switch kind := v.Kind(); {
	case kind == reflect.String, kind == reflect.Array, kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		see(field, v)
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		visit(v.Elem(), field, see)
	case kind == reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		visit(v.Index(0), field, see)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			visit(v.Field(i), v.Type().Name()+"."+v.Type().Field(i).Name, see)
		}
	case kind == reflect.Map, kind == reflect.Interface:
		panic(field + " is of a kind that this test cannot look into")
	}
}

func fill(_ string, v reflect.Value) {
	if v.Kind() == reflect.Array {
		v.Set(reflect.ValueOf(schemas.Hash{7}))
	} else {
		v.Set(reflect.ValueOf(filler).Convert(v.Type()))
	}
}

func textOf(v reflect.Value) string { return v.Convert(reflect.TypeFor[string]()).String() }

func TestEveryFieldIsSealedOrPublic(t *testing.T) {
	met := map[string]bool{}
	for _, m := range []schemas.Message{
		&schemas.Event{}, &schemas.Verdict{}, &schemas.Answer{}, &schemas.Hold{}, &schemas.Action{}, &schemas.Entry{}, &schemas.DeadLetter{}, &schemas.Feedback{},
	} {
		visit(reflect.ValueOf(m), "", fill)
		testKey.sealing().message(m)
		visit(reflect.ValueOf(m), "", func(field string, v reflect.Value) {
			switch met[field] = true; {
			case v.Kind() == reflect.Array, slices.Contains(otherFields, field):
			case slices.Contains(sealedFields, field):
				if strings.Contains(textOf(v), `"ann"`) {
					t.Errorf("%s is not sealed: %s", field, textOf(v))
				}
			case !slices.Contains(publicFields, field):
				t.Errorf("%s is new: if it can name a person, seal it in message.go; then list it here and in docs/operating/privacy.md", field)
			case textOf(v) != filler:
				t.Errorf("%s is public, and has become %s", field, textOf(v))
			}
		})
		testKey.opening().message(m)
		visit(reflect.ValueOf(m), "", func(field string, v reflect.Value) {
			if v.Kind() != reflect.Array && textOf(v) != filler {
				t.Errorf("%s opened as %s", field, textOf(v))
			}
		})
	}
	for _, field := range slices.Concat(sealedFields, publicFields, otherFields) {
		if !met[field] {
			t.Errorf("there is no %s", field)
		}
	}
}

func TestEveryHashOfAnEventIsSealed(t *testing.T) {
	e := &schemas.Event{}
	visit(reflect.ValueOf(e), "", fill)
	testKey.sealHashes(e)
	visit(reflect.ValueOf(e), "", func(field string, v reflect.Value) {
		if v.Kind() == reflect.Array && v.Interface() != testKey.Hash(schemas.Hash{7}) {
			t.Errorf("%s is %s", field, v.Interface())
		}
	})
}

func TestWordsThatTheDetectorReadsStay(t *testing.T) {
	e := &schemas.Event{Type: schemas.TypeIntent, Reason: "erase", Parts: &[]schemas.Part{{Name: schemas.PartsOverflow}}}
	if testKey.sealing().message(e); e.Reason != "erase" || (*e.Parts)[0].Name != schemas.PartsOverflow {
		t.Errorf("%+v, with %+v", e, *e.Parts)
	}
}

func TestEvidenceKeepsItsNumbers(t *testing.T) {
	text := []byte(`{"expected_version":9007199254740993,"path":[{"key":"a/b"}]}`)
	if got := testKey.opening().object(testKey.sealing().object(text)); !json.Valid(got) || string(got) != string(text) {
		t.Errorf("got %s", got)
	}
}

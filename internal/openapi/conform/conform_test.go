package conform

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func load(t *testing.T) *Checker {
	c, err := New()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachDepartureIsReported(t *testing.T) {
	const (
		rules = `{"version":1,"newest":1,"detectors":[]}`
		end   = `{"type":"end","count":0}` + "\n"
		sent  = `{"accepted":1,"answers":[]}`
	)
	c := load(t)
	for _, test := range []struct {
		request, body      string
		status             int
		media, head, reply string
		want               string
	}{
		{"GET /v1/rules", "", 200, jsonType, "", rules, ""},
		{"GET /v1/rules", "", 200, jsonType, "", `{"more":1,` + rules[1:], `"more" is unsupported`},
		{"GET /v1/rules", "", 200, jsonType, "", `{"version":1,"detectors":[]}`, `"newest" is missing`},
		{"GET /v1/rules", "", 200, jsonType, "", strings.Replace(rules, "[]", "null", 1), "not nullable"},
		{"GET /v1/rules", "", 200, linesType, "", rules, "content type"},
		{"GET /v1/rules", "", 200, jsonType, "Memvigil-Other", rules, "Memvigil-Other is not documented"},
		{"GET /v1/rules", "", 409, jsonType, "", `{"error":"no"}`, "409 is not documented"},
		{"GET /v1/rules", "", 503, jsonType, "", `{"error":"no"}`, "Retry-After is missing"},
		{"GET /v1/rules?all=true", "", 200, jsonType, "", rules, "all is not documented"},
		{"GET /v1/other", "", 200, jsonType, "", rules, "no such operation"},
		{"GET /v1/tokens?all=maybe", "", 200, linesType, "", end, "all: "},
		{"GET /v1/tokens", "", 200, linesType, "", "\n" + end, ""},
		{"GET /v1/tokens", "", 200, linesType, "", strings.Repeat(end, 2*maxLines) + `{"type":"other"}`, "discriminator"},
		{"POST /v1/events", `{"type":"tick"} {"type":"gap","store":"s","reason":null}`, 200, jsonType, "", sent, ""},
		{"POST /v1/events", `[{"type":"read","store":"s"}]`, 200, jsonType, "", sent, `"key" is missing`},
	} {
		var reported error
		method, target, _ := strings.Cut(test.request, " ")
		c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			if w.Header().Set("Content-Type", test.media); test.head != "" {
				w.Header().Set(test.head, "1")
			}
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.reply)
		}), func(err error) { reported = errors.Join(reported, err) }).
			ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(test.body)))
		if (reported == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(reported), test.want) {
			t.Errorf("%s: got %v, want %q", test.request, reported, test.want)
		}
	}
	if left := c.Unexercised(); slices.Contains(left, "GET /v1/rules") || !slices.Contains(left, "POST /v1/rules") {
		t.Errorf("unexercised: %v", left)
	}
}

// The Avro schemas are held to the Go types, and have the fields of the JSON form.
func TestEventsAndOutputsHaveTheFieldsOfTheirAvroSchemas(t *testing.T) {
	all := load(t).Doc.Components.Schemas
	names := map[string]string{"verdict": "Verdict", "answer": "Answer"}
	for kind, to := range all["Event"].Value.Discriminator.Mapping {
		names[kind] = filepath.Base(to.Ref)
	}
	// The pipeline sets these, or only the reconciler may send them.
	internal := []string{"appended", "seq", "term", "ticket", "standing", "read.inspect", "read.since", "intent.reason"}
	files, _ := filepath.Glob("../../../schemas/avro/*.avsc")
	unsent := []string{"action", "dead_letter", "entry", "feedback", "hold", "rules"}
	for _, file := range files {
		kind, _, _ := strings.Cut(filepath.Base(file), ".")
		if names[kind] == "" {
			if !slices.Contains(unsent, kind) {
				t.Errorf("%s is not documented", kind)
			}
			continue
		}
		var avro struct{ Fields []struct{ Name string } }
		if text, err := os.ReadFile(file); err != nil || json.Unmarshal(text, &avro) != nil {
			t.Fatal(file, err)
		}
		for _, field := range avro.Fields {
			documented := all[names[kind]].Value.Properties[field.Name] != nil
			for _, part := range all[names[kind]].Value.AllOf {
				documented = documented || part.Value.Properties[field.Name] != nil
			}
			if !documented && !slices.Contains(internal, field.Name) && !slices.Contains(internal, kind+"."+field.Name) {
				t.Errorf("%s.%s is not documented", kind, field.Name)
			}
		}
	}
	if len(files) < len(names) {
		t.Errorf("%d schemas for %d types", len(files), len(names))
	}
}

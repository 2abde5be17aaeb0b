package ingest

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/openapi"
	"github.com/memvigil/memvigil/internal/openapi/conform"
	"github.com/memvigil/memvigil/internal/story"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

// checker is under every rig, so that each test also holds the server to the document.
var checker = sync.OnceValues(conform.New)

func document(t *testing.T) *conform.Checker {
	c, err := checker()
	must(t, err)
	return c
}

// TestMain fails a whole run in which some operation never succeeded.
func TestMain(m *testing.M) {
	code := testenv.Run(m)
	whole := !slices.ContainsFunc([]string{"run", "skip", "list"}, func(name string) bool { return flag.Lookup("test."+name).Value.String() != "" })
	if c, err := checker(); code == 0 && whole && err == nil {
		for _, pattern := range c.Unexercised() {
			if strings.Contains(pattern, " /v1/") { // The others are the app's.
				fmt.Println("FAIL: no test had a 200 from", pattern)
				code = 1
			}
		}
	}
	os.Exit(code)
}

func TestTheDocumentHasEveryRouteWithItsRolesAndParameters(t *testing.T) {
	r := newRig(t).start()
	if got := r.get("", openapi.Path); got.status != http.StatusOK || got.text != openapi.Document {
		t.Errorf("with no token, the document is %d %.200s", got.status, got.text)
	}
	guarded := maps.Clone(document(t).Operations)
	maps.DeleteFunc(guarded, func(_ string, o *openapi3.Operation) bool { return o.Security != nil })
	for _, rt := range r.role.routes() {
		o := guarded[rt.method+" "+rt.path]
		if delete(guarded, rt.method+" "+rt.path); o == nil {
			t.Errorf("%s is not documented", rt)
			continue
		}
		if roles, unbound := o.Extensions["x-roles"], o.Extensions["x-unbound"] == true; fmt.Sprint(roles) != fmt.Sprint(rt.roles) || unbound != rt.unbound {
			t.Errorf("%s is for %v, unbound %t; documented are %v, %t", rt, rt.roles, rt.unbound, roles, unbound)
		}
		r.wantParameters(rt, o)
	}
	if len(guarded) > 0 {
		t.Errorf("documented, and not served: %v", slices.Sorted(maps.Keys(guarded)))
	}
}

// wantParameters compares the documented parameters with those that a refusal lists.
func (r *rig) wantParameters(rt route, o *openapi3.Operation) {
	var documented []string
	for _, p := range o.Parameters {
		if p.Value.In == openapi3.ParameterInQuery {
			documented = append(documented, p.Value.Name)
		}
	}
	if len(documented) == 0 {
		return // The checker fails any request that is accepted with one.
	}
	got := r.call(r.admin, rt.method, strings.Replace(rt.path, "{id}", "inc-1", 1)+"?unheard_of=1", nil)
	_, list, _ := strings.Cut(got.Message, "this route takes ")
	if taken := slices.Sorted(slices.Values(splitList(list))); !slices.Equal(taken, slices.Sorted(slices.Values(documented))) {
		r.t.Errorf("%s takes %v, and %v are documented", rt, taken, documented)
	}
}

// This finds a field that no test makes the server send.
func TestTheDocumentHasEveryFieldOfEveryType(t *testing.T) {
	all := document(t).Doc.Components.Schemas
	for names, value := range map[string]any{
		"Error": refusal{}, "Receipt": receipt{}, "AuditReceipt": AuditReceipt{}, "LineageEntry LineageServed LineageEnd": view.Line{},
		"Incident": IncidentLine{}, "Item": ItemLine{}, "IncidentServed": ServedLine{}, "End": EndLine{},
		"Ask": Ask{}, "Progress": incident.Progress{}, "EraseCoverage": Coverage{},
		"Maintenance": Maintenance{}, "MaintenanceReceipt": MaintenanceReceipt{}, "Protect": Protect{}, "Protection": Protection{},
		"Rules": Rules{}, "TokenSpec": access.Spec{}, "Token TokenSpec": TokenLine{}, "Revocation": Revocation{}, "Whoami": Whoami{},
		"Segments": Segments{}, "Status": story.Status{}, "Story": story.Story{},
	} {
		joined := &openapi3.Schema{Properties: openapi3.Schemas{}}
		for name := range strings.FieldsSeq(names) {
			maps.Copy(joined.Properties, all[name].Value.Properties)
		}
		wantFields(t, names, joined, reflect.TypeOf(value))
	}
	if documented := fmt.Sprint(all["Kind"].Value.Enum); documented != fmt.Sprint(kinds) {
		t.Errorf("the kinds are %v, and %s are documented", kinds, documented)
	}
}

func wantFields(t *testing.T, path string, schema *openapi3.Schema, of reflect.Type) {
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		wantFields(t, path, schema, of.Elem())
	case kind == reflect.Slice && schema.Items != nil:
		wantFields(t, path, schema.Items.Value, of.Elem())
	case kind == reflect.Struct && of != reflect.TypeFor[time.Time]() && of != reflect.TypeFor[schemas.Answer]():
		left := maps.Clone(schema.Properties)
		for _, field := range flatFields(of) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; property != nil {
				delete(left, name)
				wantFields(t, path+"."+name, property.Value, field.Type)
			} else if name != "" && name != "-" {
				t.Errorf("%s.%s is not documented", path, name)
			}
		}
		for name := range left {
			t.Errorf("%s.%s is documented, and %s does not have it", path, name, of)
		}
	}
}

func flatFields(of reflect.Type) (fields []reflect.StructField) {
	for field := range of.Fields() {
		if field.Anonymous {
			fields = append(fields, flatFields(field.Type)...)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

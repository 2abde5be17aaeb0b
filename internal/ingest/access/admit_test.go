package access

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

func mustGrant(t *testing.T, g config.Grant) Grant {
	t.Helper()
	grant, err := NewGrant(g)
	if err != nil {
		t.Fatal(err)
	}
	return grant
}

func TestRolesCannotSpeakForEachOther(t *testing.T) {
	allowed := map[string][]string{
		Agent:   strings.Fields("intent ack abort read lease"),
		Feed:    strings.Fields("change truncate heartbeat gap scan row wal_append index_entry compaction"),
		Control: strings.Fields("store lease delegate trust baseline audit resolve tick"),
		"":      nil,
	}
	allowed[Admin] = slices.Concat(allowed[Agent], allowed[Feed], allowed[Control])
	for role, types := range allowed {
		for _, name := range append([]string{"unheard_of"}, allowed[Admin]...) {
			err := Grant{role: role}.Admit(&schemas.Event{Type: schemas.Type(name), Store: "mem", Key: "k", Writer: "w"})
			if want := slices.Contains(types, name); (err == nil) != want {
				t.Errorf("role %q sends %s: %v, want allowed %t", role, name, err, want)
			}
		}
	}
}

func TestScopes(t *testing.T) {
	agent := config.Grant{Role: Agent, Writer: "bot", Stores: []string{"mem"}, Prefixes: []string{"a/", "b/"}}
	feed := config.Grant{Role: Feed, Prefixes: []string{"a/"}}
	control := config.Grant{Role: Control, Stores: []string{"mem"}}
	type event = schemas.Event
	for name, c := range map[string]struct {
		grant  config.Grant
		event  event
		denied string
	}{
		"own key":              {agent, event{Type: "intent", Store: "mem", Key: "b/1"}, ""},
		"other key":            {agent, event{Type: "read", Store: "mem", Key: "c/1"}, "key"},
		"other store":          {agent, event{Type: "ack", Store: "other", Key: "a/1"}, "store"},
		"other writer":         {agent, event{Type: "intent", Store: "mem", Key: "a/1", Writer: "x"}, "writer"},
		"other writer's abort": {agent, event{Type: "abort", Store: "mem", Key: "a/1", Writer: "x"}, "writer"},
		"narrower lease":       {agent, event{Type: "lease", Store: "mem", Prefix: "a/1"}, ""},
		"wider lease":          {agent, event{Type: "lease", Store: "mem", Prefix: "a", Key: "a/1"}, "prefix"},
		"lease of all":         {agent, event{Type: "lease", Store: "mem"}, "prefix"},
		"bound truncate":       {feed, event{Type: "truncate", Store: "mem", Key: "a/1", Prefix: "a/"}, "type"},
		"bound heartbeat":      {feed, event{Type: "heartbeat", Store: "mem"}, "type"},
		"empty prefix is all":  {config.Grant{Role: Feed, Prefixes: []string{""}}, event{Type: "gap", Store: "mem"}, ""},
		"bound trust":          {control, event{Type: "trust", Store: "mem"}, "type"},
		"bound tick":           {control, event{Type: "tick"}, ""},
		"reconciler's lease":   {control, event{Type: "lease", Store: "mem", Writer: "reconciler"}, "writer"},
		"reconciler's intent":  {config.Grant{Role: Agent}, event{Type: "intent", Store: "mem", Key: "k", Writer: "reconciler"}, "writer"},
	} {
		err := mustGrant(t, c.grant).Admit(&c.event)
		denied, _ := errors.AsType[*Denied](err)
		if (c.denied == "" && err != nil) || (c.denied != "" && (denied == nil || denied.Field != c.denied)) {
			t.Errorf("%s: got %v, want denied field %q", name, err, c.denied)
		}
	}
}

func TestWriterComesFromTheCredential(t *testing.T) {
	bound := mustGrant(t, config.Grant{Role: Agent, Writer: "bot"})
	for _, kind := range []schemas.Type{"intent", "ack", "abort", "lease"} {
		e := &schemas.Event{Type: kind, Store: "mem", Key: "k"}
		if err := bound.Admit(e); err != nil || e.Writer != "bot" {
			t.Errorf("%s: writer %q, %v", kind, e.Writer, err)
		}
		err := Grant{role: Admin}.Admit(&schemas.Event{Type: kind, Store: "mem", Key: "k"})
		if _, invalid := errors.AsType[*schemas.FieldError](err); invalid != (kind == "intent" || kind == "lease") {
			t.Errorf("%s with no writer: %v", kind, err)
		}
	}
}

func TestOutsidersSetNoStampAndNoClock(t *testing.T) {
	e := &schemas.Event{Type: schemas.TypeTick, At: 99, Stamp: schemas.Stamp{Appended: 99, Seq: 7, Ticket: "theirs"}}
	if err := (Grant{role: Admin}).Admit(e); err != nil || e.At != 0 || e.Stamp != (schemas.Stamp{}) {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestBadGrants(t *testing.T) {
	for _, g := range []config.Grant{{}, {Role: Admin}, {Role: Agent, Writer: "reconciler"}, {Role: Feed, Writer: "w"}} {
		if _, err := NewGrant(g); err == nil {
			t.Errorf("%+v was accepted", g)
		}
	}
}

func TestWhatIsTheReconcilersAloneIsKeptFromEveryCredential(t *testing.T) {
	const intent = `{"type":"intent","store":"mem","key":"k","write_id":"w","writer":"bot",`
	for text, field := range map[string]string{
		`{"type":"read","store":"mem","key":"k","inspect":true}`:           "inspect",
		`{"type":"read","store":"mem","key":"k","value":1,"since":"soon"}`: "",
		intent + `"op":"set_aside","value":1}`:                             "op",
		intent + `"op":"put_back"}`:                                        "op",
		intent + `"op":"forget","reason":"erase"}`:                         "",
		intent + `"op":"forget","reason":{"asked_by":7}}`:                  "",
		intent + `"reason":"` + strings.Repeat("why", 2000) + `"}`:         "",
	} {
		for _, role := range []string{Agent, Admin} {
			e, err := schemas.ParseEvent([]byte(text))
			if err != nil {
				t.Fatalf("%.120s: %v", text, err)
			}
			err = Grant{role: role}.Admit(e)
			denied, _ := errors.AsType[*Denied](err)
			if (field == "" && (err != nil || e.Reason != "")) || (field != "" && (denied == nil || denied.Field != field)) {
				t.Errorf("%s sends %.120s: %v, reason %q", role, text, err, e.Reason)
			}
		}
	}
}

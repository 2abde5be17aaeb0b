package backtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// WhatIf is what a run is to assume in place of what happened.
type WhatIf struct {
	// settings are each store's, as the JSON fields of a store event.
	settings  map[string]map[string]json.RawMessage
	distrusts []distrust
}

// distrust is a person's distrust of a source, given at a time. Zero is before the first event.
type distrust struct {
	source string
	at     schemas.Time
}

// Empty reports whether nothing is assumed.
func (w *WhatIf) Empty() bool { return len(w.settings) == 0 && len(w.distrusts) == 0 }

// Set takes STORE.SETTING=VALUE. A list is JSON, or has commas between its items.
func (w *WhatIf) Set(text string) error {
	name, value, assigns := strings.Cut(text, "=")
	dot := strings.LastIndexByte(name, '.')
	if !assigns || dot < 1 {
		return errors.New("want STORE.SETTING=VALUE, such as mem.grace=5s")
	}
	store, name := name[:dot], name[dot+1:]
	if slices.Contains([]string{"type", "store", "id", "at"}, name) {
		return fmt.Errorf("%s: unknown setting", name)
	}
	if _, twice := w.settings[store][name]; twice {
		return errors.New("that setting is given twice")
	}
	field, err := fieldOf(store, name, value)
	if err != nil {
		return err
	}
	if w.settings == nil {
		w.settings = map[string]map[string]json.RawMessage{}
	}
	if w.settings[store] == nil {
		w.settings[store] = map[string]json.RawMessage{}
	}
	w.settings[store][name] = field
	return nil
}

// fieldOf tries a value in each form that a setting can have.
func fieldOf(store, name, value string) (_ json.RawMessage, err error) {
	var forms []any
	switch literal := json.Valid([]byte(value)) && value != "null"; {
	case name == "derived_from" && !strings.HasPrefix(value, "["):
		forms = []any{append([]string{}, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)}
	case literal:
		forms = []any{json.RawMessage(value), value}
	default:
		forms = []any{value}
	}
	for _, form := range forms {
		field, _ := json.Marshal(form)
		if _, err = withSettings(&schemas.Event{Type: schemas.TypeStore, Store: store}, map[string]json.RawMessage{name: field}); err == nil {
			return field, nil
		}
	}
	return nil, err
}

// withSettings returns a store event that has those settings over its own.
func withSettings(e *schemas.Event, settings map[string]json.RawMessage) (*schemas.Event, error) {
	var fields map[string]json.RawMessage
	text, err := e.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(fields, settings)
	if text, err = json.Marshal(fields); err != nil {
		return nil, err
	}
	changed, err := schemas.ParseEvent(text)
	if err == nil {
		changed.Stamp = e.Stamp
	}
	return changed, err
}

// Distrust assumes that a source, or a prefix and "*", was distrusted at a time, and never trusted again.
func (w *WhatIf) Distrust(source string, at schemas.Time) error {
	if err := distrustOf(source, at).Validate(); err != nil {
		return err
	}
	w.distrusts = append(w.distrusts, distrust{source, at})
	return nil
}

func distrustOf(pattern string, at schemas.Time) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeTrust, Source: []string{pattern}, At: at, Stamp: schemas.Stamp{Appended: at}}
}

// covers reports whether a pattern matches a source, or all that another pattern does.
func covers(pattern, other string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == other || wild && strings.HasPrefix(other, prefix)
}

package seal

import (
	"encoding/json"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// change is one direction, sealing or opening, for each form that a name has.
type change struct{ name, text, pattern func(string) string }

func (k *Key) sealing() change { return change{k.Name, k.Text, k.Pattern} }

func (k *Key) opening() change {
	open := func(sealed string) string {
		name, _ := k.Open(sealed)
		return name
	}
	return change{open, open, open}
}

// sealHashes is for an event that has come from outside, and so has only plain hashes.
func (k *Key) sealHashes(e *schemas.Event) {
	e.Hash, e.Claim = k.Hash(e.Hash), k.Hash(e.Claim)
	for i := range e.DerivedFrom {
		e.DerivedFrom[i].Hash = k.Hash(e.DerivedFrom[i].Hash)
	}
	if e.Parts != nil {
		for i, part := range *e.Parts {
			(*e.Parts)[i].Hash = k.Hash(part.Hash)
		}
	}
}

// message changes m's names in place, and returns its memory key as it was and as it is.
func (c change) message(m schemas.Message) (was, is string) {
	key := new(string)
	switch m := m.(type) {
	case *schemas.Event:
		key = &m.Key
		c.event(m)
	case *schemas.Verdict:
		key, m.Evidence = &m.Key, schemas.Evidence(c.object([]byte(m.Evidence)))
	case *schemas.Hold:
		return c.message(&m.Verdict)
	case *schemas.Answer:
		key, m.Reader, m.Standing = &m.Key, c.text(m.Reader), c.object(m.Standing)
	case *schemas.Action:
		key, m.Reason, m.Actor = &m.Key, c.text(m.Reason), c.text(m.Actor)
	case *schemas.Entry:
		key = &m.Key
		c.parents(m.Parents)
		for _, w := range m.Writes {
			each(w.Source, c.name)
		}
	}
	was, *key = *key, c.name(*key)
	return was, *key
}

func (c change) event(e *schemas.Event) {
	e.Prefix, e.Reader, e.To = c.name(e.Prefix), c.text(e.Reader), c.text(e.To)
	e.WriteID, e.OverLimit = c.text(e.WriteID), c.text(e.OverLimit)
	// An intent's reason is a word of the reconciler's, which the detector reads.
	if e.Type != schemas.TypeIntent {
		e.Reason = c.text(e.Reason)
	}
	if e.Type == schemas.TypeTrust {
		each(e.Source, c.pattern)
	} else {
		each(e.Source, c.name)
	}
	c.parents(e.DerivedFrom)
	if e.Parts == nil {
		return
	}
	for i, part := range *e.Parts {
		if part.Name != schemas.PartsOverflow {
			(*e.Parts)[i].Name = c.text(part.Name)
		}
	}
}

func (c change) parents(parents []schemas.Parent) {
	for i := range parents {
		parents[i].Key = c.name(parents[i].Key)
	}
}

func each(names []string, change func(string) string) {
	for i, name := range names {
		names[i] = change(name)
	}
}

// object changes the names in the JSON of evidence or of a standing. Both
// directions go by one list of fields, so a field that is missing from it stays sealed.
func (c change) object(text []byte) []byte {
	fields := schemas.Evidence(text).Fields()
	if fields == nil {
		return text
	}
	return must(json.Marshal(c.value("", fields)))
}

func (c change) value(field string, v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, inner := range v {
			v[name] = c.value(name, inner)
		}
	case []any:
		for i, item := range v {
			v[i] = c.value(field, item)
		}
	case string:
		switch {
		case field == "key", field == "sources", strings.HasSuffix(field, "source"):
			return c.name(v)
		case field == "distrust", field == "trusted_at_baseline":
			return c.pattern(v)
		case field == "cause":
			return c.text(v)
		}
	}
	return v
}

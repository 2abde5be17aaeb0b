package schemas

import (
	"errors"
	"fmt"
)

// ParseEvent reads an event's JSON form and validates it. It hashes the value
// and the claim, and keeps neither; nor does it keep any part of text.
func ParseEvent(text []byte) (*Event, error) {
	if len(text) > MaxEventBytes {
		return nil, fmt.Errorf("the event is %d bytes long, over the limit of %d (4 MiB)", len(text), MaxEventBytes)
	}
	o, err := parseObject(text)
	if err != nil {
		return nil, withoutUnknownName(err)
	}
	t, err := declaredType(o)
	if err != nil {
		return nil, err
	}
	e := newEvent(t.name)
	if err := t.fields.fromObject(e, o); err != nil {
		return nil, err
	}
	e.normalize()
	if err := t.validate(e); err != nil {
		return nil, err
	}
	return e, nil
}

// In malformed JSON, what looks like a name may be a piece of a value.
func withoutUnknownName(err error) error {
	bad, ok := errors.AsType[*FieldError](err)
	if !ok || bad.Field == "type" || bad.Field == "value" || bad.Field == "claim" {
		return err
	}
	for _, t := range eventTypes {
		if t.fields.find(bad.Field) != nil {
			return err
		}
	}
	return bad.Cause
}

func declaredType(o object) (*eventType, error) {
	raw := o.get("type")
	if raw == nil {
		return nil, inField("type", errRequired)
	}
	name, err := parseString(raw)
	if err != nil {
		return nil, inField("type", err)
	}
	t, err := typeOf(Type(name))
	if err == nil && t.name == TypeStore {
		err = refuseUnknownSettings(t, o)
	}
	return t, err
}

// A misspelt setting would leave a store less guarded than its operator thinks.
func refuseUnknownSettings(t *eventType, o object) error {
	for _, m := range o {
		if f := t.fields.find(string(m.name)); string(m.name) != "type" && (f == nil || f.isAvroOnly) {
			return inField(printable(m.name), errors.New("unknown setting"))
		}
	}
	return nil
}

// MarshalJSON writes the fields that e's type has, without the stamp.
func (e Event) MarshalJSON() ([]byte, error) {
	t, err := typeOf(e.Type)
	if err != nil {
		return nil, err
	}
	e.normalize()
	return t.fields.marshal(string(e.Type), &e)
}

// UnmarshalJSON reads and validates an event, as ParseEvent does.
func (e *Event) UnmarshalJSON(text []byte) error {
	if string(text) == null {
		return nil
	}
	parsed, err := ParseEvent(text)
	if err == nil {
		*e = *parsed
	}
	return err
}

// MarshalJSON writes v's JSON form.
func (v Verdict) MarshalJSON() ([]byte, error) { return verdictFields.marshal(verdictName, &v) }

// UnmarshalJSON reads v's JSON form.
func (v *Verdict) UnmarshalJSON(text []byte) error {
	return verdictFields.unmarshal(verdictName, v, text)
}

// MarshalJSON writes a's JSON form.
func (a Answer) MarshalJSON() ([]byte, error) { return answerFields.marshal(answerName, &a) }

// UnmarshalJSON reads a's JSON form.
func (a *Answer) UnmarshalJSON(text []byte) error { return answerFields.unmarshal(answerName, a, text) }

// MarshalJSON writes h's JSON form.
func (h Hold) MarshalJSON() ([]byte, error) { return holdFields.marshal(holdName, &h) }

// UnmarshalJSON reads h's JSON form.
func (h *Hold) UnmarshalJSON(text []byte) error { return holdFields.unmarshal(holdName, h, text) }

// MarshalJSON writes a's JSON form.
func (a Action) MarshalJSON() ([]byte, error) { return actionFields.marshal(actionName, &a) }

// UnmarshalJSON reads a's JSON form.
func (a *Action) UnmarshalJSON(text []byte) error { return actionFields.unmarshal(actionName, a, text) }

// MarshalJSON writes d's JSON form.
func (d DeadLetter) MarshalJSON() ([]byte, error) {
	return deadLetterFields.marshal(deadLetterName, &d)
}

// UnmarshalJSON reads d's JSON form.
func (d *DeadLetter) UnmarshalJSON(text []byte) error {
	return deadLetterFields.unmarshal(deadLetterName, d, text)
}

package schemas

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// Evidence is the text of a JSON object, or empty. It never holds memory text.
// Most readers only pass it on, so it is parsed on demand.
type Evidence string

const noEvidence Evidence = "{}"

// Fields parses e. Its numbers are json.Number, so that none is rounded.
func (e Evidence) Fields() (fields map[string]any) {
	decoder := json.NewDecoder(strings.NewReader(string(e)))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil {
		return nil
	}
	return fields
}

// evidence is an object in JSON, and that object's text in Avro.
func evidence() kind[Evidence] {
	read := func(text string) (Evidence, error) {
		switch e := Evidence(text); {
		case e == noEvidence:
			return "", nil
		case !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}"):
			return "", errNotObject
		default:
			return e, nil
		}
	}
	return kind[Evidence]{
		toAvro: func(e Evidence) (any, error) { return string(cmp.Or(e, noEvidence)), nil },
		fromAvro: func(native any) (Evidence, error) {
			text, _ := native.(string)
			return read(text)
		},
		toJSON: func(e Evidence) any {
			if !json.Valid([]byte(e)) {
				e = noEvidence
			}
			return json.RawMessage(e)
		},
		fromJSON: func(raw []byte) (Evidence, error) {
			var text bytes.Buffer
			if json.Compact(&text, raw) != nil {
				return "", errNotObject
			}
			return read(text.String())
		},
		isZero: func(e Evidence) bool { return e == "" },
	}
}

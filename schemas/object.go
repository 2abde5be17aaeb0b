package schemas

import (
	"errors"
	"slices"
	"strconv"
)

const null = "null"

var (
	errNotObject  = errors.New("must be a JSON object")
	errNotString  = errors.New("must be a string")
	errNotBool    = errors.New("must be true or false")
	errNotInteger = errors.New("must be an integer that fits in 64 bits")
)

// object is a JSON object whose values are checked, but still text.
type object []member

type member struct{ name, raw []byte }

func parseObject(text []byte) (object, error) {
	s := scanner{text: text}
	if s.peek() != '{' {
		return nil, errNotObject
	}
	o := make(object, 0, 10)
	err := s.each('}', func() error {
		name, err := s.name()
		if err != nil {
			return err
		}
		raw, err := s.raw()
		if err != nil {
			return inField(printable(name), err)
		}
		o = append(o, member{name, raw})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return o, s.end()
}

// raw returns the text of the last member of that name, or nil.
func (o object) raw(name string) []byte {
	for _, m := range slices.Backward(o) {
		if string(m.name) == name {
			return m.raw
		}
	}
	return nil
}

// get is raw, with null counting as left out.
func (o object) get(name string) []byte {
	if raw := o.raw(name); string(raw) != null {
		return raw
	}
	return nil
}

// The functions below take the text of one value that the scanner has checked.

func parseString(raw []byte) (string, error) {
	if raw[0] != '"' {
		return "", errNotString
	}
	return string(unescape(raw[1 : len(raw)-1])), nil
}

func parseBool(raw []byte) (bool, error) {
	if raw[0] != 't' && raw[0] != 'f' {
		return false, errNotBool
	}
	return raw[0] == 't', nil
}

// parseInteger also takes 3.0, which is what data frames make of 3.
func parseInteger(raw []byte) (int64, error) {
	if i, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return i, nil
	}
	if n, ok := parseNumber(raw); ok {
		if i, exact, fits := n.scaled(0); exact && fits {
			return i, nil
		}
	}
	return 0, errNotInteger
}

// unmarshalWith implements json.Unmarshaler, for which null changes nothing.
func unmarshalWith[V any](into *V, text []byte, parse func([]byte) (V, error)) error {
	s := scanner{text: text}
	raw, err := s.raw()
	if err != nil || string(raw) == null {
		return err
	}
	v, err := parse(raw)
	if err == nil {
		*into = v
	}
	return err
}

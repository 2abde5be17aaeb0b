package schemas

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/linkedin/goavro/v2"
)

// avroMagic begins a single-object encoding. It is not valid UTF-8, so no JSON begins so.
const avroMagic = "\xc3\x01"

// IsAvro reports whether b begins like an Avro single-object encoding.
func IsAvro(b []byte) bool { return bytes.HasPrefix(b, []byte(avroMagic)) }

// Encode returns m in Avro's single-object encoding, under its newest schema.
// It does not validate an event, and drops fields that its type does not have.
func Encode(m Message) ([]byte, error) {
	r, err := builtin()
	if err != nil {
		return nil, err
	}
	if e, ok := m.(*Event); ok {
		if _, err := typeOf(e.Type); err != nil {
			return nil, err
		}
		m = e.normalized()
	}
	c := r.newest[nameOf(m)]
	if c == nil {
		return nil, fmt.Errorf("%w: none for %T %s", ErrUnknownSchema, m, nameOf(m))
	}
	return c.encode(m)
}

// Decode reads what Encode wrote, under any version of its schema. It keeps no
// part of b. Call Validate on an event that came from outside the pipeline.
func Decode(b []byte) (Message, error) {
	r, err := builtin()
	if err != nil {
		return nil, err
	}
	return r.decode(b)
}

// DecodeAs is Decode for a topic that holds one sort of message.
func DecodeAs[T Message](b []byte) (T, error) {
	m, err := Decode(b)
	wanted, ok := m.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the record is a %T, not a %T", m, wanted)
	}
	return wanted, err
}

func (r *registry) decode(b []byte) (Message, error) {
	if len(b) > MaxEventBytes {
		return nil, fmt.Errorf("the record is %d bytes long, over the limit of %d (4 MiB)", len(b), MaxEventBytes)
	}
	fingerprint, body, err := goavro.FingerprintFromSOE(b)
	if err != nil {
		return nil, errors.New("the record is not in Avro's single-object encoding")
	}
	c := r.byFingerprint[fingerprint]
	if c == nil {
		return nil, fmt.Errorf("%w: fingerprint %016x", ErrUnknownSchema, fingerprint)
	}
	m, err := c.decode(body)
	if e, ok := m.(*Event); ok {
		e.normalize()
	}
	return m, err
}

package debezium

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
)

// avroHeader is a zero byte and a schema's id.
const avroHeader = 5

var errFormat = errors.New("it is neither a JSON object nor Avro in Confluent's framing")

// setupError is a fault that every record is likely to have, until a setting changes.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// decoder reads a record in any converter's format. Its errors quote none of it.
type decoder struct {
	// registry is nil if none is configured.
	registry *registry
	// The last JSON schema, which most records repeat.
	lastText  []byte
	lastShape *shape
}

// decode returns a record's fields, and its schema if it has one.
func (d *decoder) decode(ctx context.Context, value []byte) (map[string]any, *shape, error) {
	if len(value) > avroHeader && value[0] == 0 {
		return d.decodeAvro(ctx, value)
	}
	var top map[string]json.RawMessage
	if json.Unmarshal(value, &top) != nil || top == nil {
		return nil, nil, errFormat
	}
	var s *shape
	if len(top) == 2 && top["schema"] != nil && top["payload"] != nil {
		if !bytes.Equal(top["schema"], d.lastText) {
			var parsed *shape
			if json.Unmarshal(top["schema"], &parsed) != nil {
				return nil, nil, errors.New("its schema is not one of Kafka Connect")
			}
			d.lastText, d.lastShape = top["schema"], parsed
		}
		s, value = d.lastShape, top["payload"]
	}
	var fields map[string]any
	in := json.NewDecoder(bytes.NewReader(value))
	in.UseNumber()
	if in.Decode(&fields) != nil {
		return nil, nil, errFormat
	}
	return fields, s, nil
}

func (d *decoder) decodeAvro(ctx context.Context, value []byte) (map[string]any, *shape, error) {
	if d.registry == nil {
		return nil, nil, setupError{errors.New("it is Avro: set debezium.registry.url")}
	}
	schema, err := d.registry.schema(ctx, binary.BigEndian.Uint32(value[1:avroHeader]))
	if err != nil {
		return nil, nil, err
	}
	fields, err := schema.decode(value[avroHeader:])
	if err == nil && object(fields) == nil {
		err = errAvroSchema
	}
	return object(fields), schema.shape, err
}

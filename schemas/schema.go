package schemas

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/linkedin/goavro/v2"
)

// schema is one version of one record, with a goavro codec for each field.
// Going field by field spares the map that goavro builds for a whole record.
type schema struct {
	fingerprint uint64
	columns     []column
}

type column struct {
	name  string
	codec *goavro.Codec
	// blank means that a zero byte is the whole of its zero value, as most are.
	blank bool
	// present reads what follows the tag of a ["null", T] that is not null,
	// which spares the map that goavro builds for a union.
	present *goavro.Codec
}

func newColumn(name string, avroType any, named map[string]any) (c column, err error) {
	c.name = name
	switch t := bare(avroType, named).(type) {
	case string:
		c.blank = slices.Contains([]string{"string", "long", "int", "boolean"}, t)
	case map[string]any:
		c.blank = t["type"] == "array"
	case []any:
		if c.blank = len(t) == 2 && t[0] == "null"; c.blank {
			if c.present, err = newCodec(t[1], named); err != nil {
				return c, err
			}
		}
	}
	c.codec, err = newCodec(avroType, named)
	return c, err
}

func (c *column) read(body []byte) (native any, rest []byte, err error) {
	const secondBranch = 2
	if c.present != nil && len(body) > 0 && body[0] == secondBranch {
		return c.present.NativeFromBinary(body[1:])
	}
	return c.codec.NativeFromBinary(body)
}

func parseSchema(avsc []byte) (*schema, error) {
	var record map[string]any
	if err := json.Unmarshal(avsc, &record); err != nil {
		return nil, err
	}
	whole, err := newCodec(record, nil)
	if err != nil {
		return nil, err
	}
	s := &schema{fingerprint: whole.Rabin}
	named := map[string]any{}
	declared, _ := record["fields"].([]any)
	for _, each := range declared {
		f, _ := each.(map[string]any)
		name, _ := f["name"].(string)
		c, err := newColumn(name, f["type"], named)
		if err != nil {
			return nil, err
		}
		s.columns = append(s.columns, c)
		collectNamed(f["type"], named)
	}
	return s, nil
}

func newCodec(avroType any, named map[string]any) (*goavro.Codec, error) {
	text, err := json.Marshal(bare(avroType, named))
	if err != nil {
		return nil, err
	}
	return goavro.NewCodec(string(text))
}

// bare drops logical types, which goavro would leave in the canonical form and
// so in the fingerprint, and spells out the records that earlier fields named.
func bare(avroType any, named map[string]any) any {
	switch t := avroType.(type) {
	case string:
		if definition, ok := named[t]; ok {
			return bare(definition, named)
		}
	case []any:
		items := make([]any, len(t))
		for i, item := range t {
			items[i] = bare(item, named)
		}
		return items
	case map[string]any:
		if t["logicalType"] != nil {
			return t["type"]
		}
		kept := map[string]any{}
		for _, attribute := range [...]string{"type", "fields", "items"} {
			if value, ok := t[attribute]; ok {
				kept[attribute] = bare(value, named)
			}
		}
		if name, ok := t["name"]; ok {
			kept["name"] = name
		}
		return kept
	}
	return avroType
}

func collectNamed(avroType any, named map[string]any) {
	if t, ok := avroType.(map[string]any); ok && t["type"] == "record" {
		name, _ := t["name"].(string)
		named[name] = t
	}
}

// codec reads and writes one version of one message.
type codec interface {
	encode(Message) ([]byte, error)
	decode(body []byte) (Message, error)
}

// binding matches a schema's columns to Go fields by name. A field that an
// older version lacks stays zero, and a column that has no field is skipped.
type binding[R any, M messageOf[R]] struct {
	*schema
	fields []*field[R]
	create func() M
}

type messageOf[R any] interface {
	*R
	Message
}

func newBinding[R any, M messageOf[R]](s *schema, fs fields[R], create func() M) codec {
	b := &binding[R, M]{schema: s, create: create}
	for _, c := range s.columns {
		b.fields = append(b.fields, fs.find(c.name))
	}
	return b
}

func (b *binding[R, M]) encode(m Message) ([]byte, error) {
	record, _ := m.(M)
	out := binary.LittleEndian.AppendUint64(append(make([]byte, 0, 192), avroMagic...), b.fingerprint)
	for i, c := range b.columns {
		if b.fields[i] == nil {
			return nil, inField(c.name, errors.New("is in the schema but has no Go field"))
		}
		native, err := b.fields[i].toAvro(record)
		if err == nil {
			out, err = c.codec.BinaryFromNative(out, native)
		}
		if err != nil {
			return nil, inField(c.name, err)
		}
	}
	return out, nil
}

func (b *binding[R, M]) decode(body []byte) (Message, error) {
	record := b.create()
	for i, c := range b.columns {
		if c.blank && len(body) > 0 && body[0] == 0 {
			body = body[1:]
			continue
		}
		native, rest, err := c.read(body)
		if err != nil {
			// goavro's own message can repeat bytes of the record.
			return nil, inField(c.name, errors.New("the Avro record is cut short or damaged"))
		}
		if body = rest; b.fields[i] != nil {
			if err := b.fields[i].fromAvro(record, native); err != nil {
				return nil, inField(c.name, err)
			}
		}
	}
	if len(body) > 0 {
		return nil, errors.New("the Avro record has trailing bytes")
	}
	return record, nil
}

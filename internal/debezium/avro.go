package debezium

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/linkedin/goavro/v2"
)

var (
	errAvroSchema = errors.New("its schema is not one that Kafka Connect makes")
	errAvroData   = errors.New("it does not fit its Avro schema, or has an array of over 4,096 items or a value over 4 MiB")

	avroTypes = map[string]string{
		"string": "string", "bytes": "bytes", "boolean": "boolean", "int": "int32", "long": "int64", "float": "float", "double": "double",
	}
)

// avroSchema decodes records to what the JSON converter would have written.
type avroSchema struct {
	codec *goavro.Codec
	shape *shape
}

// parseAvro refuses recursion and values of no bytes, with which a short record could fill the memory.
func parseAvro(schema string) (*avroSchema, error) {
	var tree any
	if json.Unmarshal([]byte(schema), &tree) != nil {
		return nil, errAvroSchema
	}
	s := avroNames{}.shapeOf(tree, "")
	plain, _ := json.Marshal(tree) // It came from JSON.
	if s == nil {
		return nil, errAvroSchema
	}
	codec, err := goavro.NewCodec(string(plain))
	if err != nil {
		return nil, errAvroSchema
	}
	return &avroSchema{codec, s}, nil
}

// avroNames are the records defined so far, by full name.
type avroNames map[string]*shape

// shapeOf returns a new shape, or nil. It takes out of node what would make goavro convert values.
func (names avroNames) shapeOf(node any, namespace string) *shape {
	switch n := node.(type) {
	case string:
		if avroTypes[n] != "" {
			return &shape{Type: avroTypes[n]}
		}
		if named := names[fullName(n, namespace)]; named != nil {
			return new(*named)
		}
	case []any:
		if branches := slices.DeleteFunc(slices.Clone(n), func(b any) bool { return b == "null" }); len(branches) == 1 {
			if s := names.shapeOf(branches[0], namespace); s != nil {
				s.union = true
				return s
			}
		}
	case map[string]any:
		delete(n, "logicalType")
		return names.complex(n, namespace)
	}
	return nil
}

func (names avroNames) complex(n map[string]any, namespace string) *shape {
	s := &shape{Type: text(n["type"])}
	switch s.Type {
	case "record":
		return names.record(n, namespace)
	case "array":
		if s.Items = names.shapeOf(n["items"], namespace); s.Items == nil {
			return nil
		}
	case "map":
		if names.shapeOf(n["values"], namespace) == nil {
			return nil
		}
	case "enum":
		s.Type = "string"
	default:
		if s.Type = avroTypes[s.Type]; s.Type == "" {
			return nil
		}
	}
	s.Name, s.Parameters = text(n["connect.name"]), map[string]string{"scale": text(object(n["connect.parameters"])["scale"])}
	return s
}

func (names avroNames) record(n map[string]any, namespace string) *shape {
	if own, ok := n["namespace"].(string); ok {
		namespace = own
	}
	s := &shape{Type: "struct", Name: fullName(text(n["name"]), namespace)}
	fields, _ := n["fields"].([]any)
	for _, field := range fields {
		f := names.shapeOf(object(field)["type"], s.Name[:max(strings.LastIndex(s.Name, "."), 0)])
		if f == nil {
			return nil
		}
		delete(object(field), "default")
		f.Field = text(object(field)["name"])
		s.Fields = append(s.Fields, f)
	}
	if len(s.Fields) == 0 {
		return nil
	}
	names[s.Name] = new(*s)
	return s
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// decode hides goavro's errors, which may quote the record.
func (a *avroSchema) decode(datum []byte) (any, error) {
	native, rest, err := a.codec.NativeFromBinary(datum)
	if err != nil || len(rest) > 0 {
		return nil, errAvroData
	}
	return a.shape.fromAvro(native), nil
}

func (s *shape) fromAvro(native any) any {
	if s.union {
		for _, branch := range object(native) {
			native = branch
		}
	}
	switch v := native.(type) {
	case map[string]any:
		for _, f := range s.Fields {
			v[f.Field] = f.fromAvro(v[f.Field])
		}
	case []any:
		for i := range v {
			v[i] = s.Items.fromAvro(v[i])
		}
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case int32:
		return json.Number(strconv.Itoa(int(v)))
	case int64:
		return json.Number(strconv.FormatInt(v, 10))
	case float32:
		return fromFloat(float64(v), 32)
	case float64:
		return fromFloat(v, 64)
	}
	return native
}

func fromFloat(f float64, bits int) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	default:
		return json.Number(strconv.FormatFloat(f, 'g', -1, bits))
	}
}

package debezium

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// shape is a Kafka Connect schema, as the JSON converter writes it.
type shape struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Fields     []*shape          `json:"fields"`
	Items      *shape            `json:"items"`
	Parameters map[string]string `json:"parameters"`
	// union marks an Avro value that comes wrapped in its branch's name.
	union bool
}

// field returns nil if s is nil or has no such field.
func (s *shape) field(name string) *shape {
	if s != nil {
		for _, f := range s.Fields {
			if f != nil && f.Field == name {
				return f
			}
		}
	}
	return nil
}

// form is how Debezium spells a column's values.
type form int

const (
	formText form = iota + 1
	formJSON
	formBool
	formInteger
	formFloat32
	formFloat64
	// formNumeric is a number, its text, or a scale with unscaled bytes.
	formNumeric
	// formScaled is unscaled bytes, whose scale is the column's.
	formScaled
	formBytes
	formDate
	formTime
	formTimestamp
	formZoned
)

// columnType says how a column's values become the JSON that an agent hashes.
type columnType struct {
	form  form
	array bool
	// scale is a decimal's, or the digits after the second in a time's unit.
	scale int
}

const (
	millis = 3
	micros = 6
	nanos  = 9
)

var (
	logicalTypes = map[string]columnType{
		"io.debezium.data.Json": {form: formJSON}, "io.debezium.data.Uuid": {form: formText}, "io.debezium.data.Enum": {form: formText},
		"io.debezium.data.Xml": {form: formText}, "io.debezium.data.Ltree": {form: formText},
		"io.debezium.data.VariableScaleDecimal": {form: formNumeric}, "org.apache.kafka.connect.data.Decimal": {form: formScaled},
		"io.debezium.time.Date": {form: formDate}, "org.apache.kafka.connect.data.Date": {form: formDate},
		"io.debezium.time.ZonedTimestamp": {form: formZoned},
		"io.debezium.time.Time":           {form: formTime, scale: millis},
		"io.debezium.time.MicroTime":      {form: formTime, scale: micros},
		"io.debezium.time.NanoTime":       {form: formTime, scale: nanos},
		"io.debezium.time.Timestamp":      {form: formTimestamp, scale: millis},
		"io.debezium.time.MicroTimestamp": {form: formTimestamp, scale: micros},
		"io.debezium.time.NanoTimestamp":  {form: formTimestamp, scale: nanos},
	}
	plainTypes = map[string]form{
		"string": formText, "boolean": formBool, "int8": formInteger, "int16": formInteger, "int32": formInteger, "int64": formInteger,
		"float": formFloat32, "double": formFloat64, "bytes": formBytes,
	}
	sqlTypes = map[string]form{
		"text": formText, "varchar": formText, "char": formText, "uuid": formText, "json": formJSON, "jsonb": formJSON,
		"boolean": formBool, "smallint": formInteger, "integer": formInteger, "int": formInteger, "bigint": formInteger,
		"real": formFloat32, "double precision": formFloat64, "numeric": formNumeric, "bytea": formBytes,
		"date": formDate, "time": formTime, "timestamp": formTimestamp, "timestamptz": formZoned,
	}
	sqlType = regexp.MustCompile(`^([a-z ]+?) ?(?:\((\d{1,4})(?:, ?(-?\d{1,4}))?\))?(\[\])?$`)

	errUnsupported = errors.New("has a type whose value Debezium does not carry exactly")
	errUntyped     = errors.New("has no type: name it under debezium.types, or set the converter's schemas.enable to true")
)

// parseType reads a type of the configuration, as Debezium spells it by default.
func parseType(text string) (columnType, error) {
	match := sqlType.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil || sqlTypes[match[1]] == 0 {
		return columnType{}, errors.New("must be text, varchar, char, uuid, json, jsonb, boolean, smallint, integer, bigint, real, " +
			"double precision, numeric, numeric(P,S), bytea, date, time, timestamp or timestamptz, with [] for an array")
	}
	t := columnType{form: sqlTypes[match[1]], array: match[4] != ""}
	precision, err := strconv.Atoi(match[2])
	switch sized := err == nil; {
	case t.form == formNumeric && sized:
		t.form = formScaled
		t.scale, _ = strconv.Atoi(match[3])
	case t.form != formTime && t.form != formTimestamp:
	case sized && precision <= millis:
		t.scale = millis
	default:
		t.scale = micros
	}
	return t, nil
}

// typeOf believes a logical type in the record, then the configuration, then a plain type.
func typeOf(s *shape, configured columnType) (t columnType, err error) {
	array := s != nil && s.Type == "array" && s.Name == "" && s.Items != nil
	if array {
		s = s.Items
	}
	switch {
	case s != nil && s.Name != "":
		if t = logicalTypes[s.Name]; t.form == formScaled {
			t.scale, err = strconv.Atoi(s.Parameters["scale"])
		}
	case configured.form != 0:
		return configured, nil
	case s == nil:
		return t, errUntyped
	default:
		t.form = plainTypes[s.Type]
	}
	if t.array = array; t.form == 0 || err != nil {
		return t, errUnsupported
	}
	return t, nil
}

package debezium

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

func wire(t *testing.T, sql, text string) (columnType, any) {
	kind, err := parseType(sql)
	check(t, err)
	var value any
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	check(t, in.Decode(&value))
	return kind, value
}

func TestValuesThatCannotBeMadeCanonical(t *testing.T) {
	for _, c := range []struct {
		sql, text string
		want      error
	}{
		{"integer[]", `[null,null]`, errDimensions}, {"timestamp", `9223372036854775807`, errYear}, {"date", `2146033979`, errYear},
		{"numeric", `"/2o="`, errMistyped}, {"numeric", `{"scale":2000000000,"value":"AQ=="}`, errMistyped}, {"text", `1`, errMistyped},
	} {
		kind, value := wire(t, c.sql, c.text)
		if _, err := kind.canonical(value); !errors.Is(err, c.want) {
			t.Errorf("%s %s: %v", c.sql, c.text, err)
		}
	}
	if _, err := typeOf(&shape{Type: "int64", Name: "io.debezium.time.MicroDuration"}, columnType{form: formInteger}); !errors.Is(err, errUnsupported) {
		t.Errorf("an interval: %v", err)
	}
	if _, err := parseType("interval"); err == nil {
		t.Error("interval is taken as a type")
	}
}

func TestKeysAreSpeltAsPsqlDoes(t *testing.T) {
	for _, c := range [][3]string{
		{"boolean", `true`, "t"}, {"bytea", `"AP8="`, `\x00ff`}, {"numeric(10,2)", `"/2o="`, "-1.50"}, {"bigint", `-7`, "-7"},
		{"date", `20455`, "2026-01-02"}, {"timestamp(3)", `1767323045120`, "2026-01-02 03:04:05.12"}, {"text", `"TZ"`, "TZ"},
	} {
		kind, value := wire(t, c[0], c[1])
		if got, err := kind.keyText(value); got != c[2] || err != nil {
			t.Errorf("%s: %q, %v", c[0], got, err)
		}
	}
}

func TestAShortAvroRecordCannotFillTheMemory(t *testing.T) {
	for _, field := range []string{`["null","R"]`, `{"type":"array","items":"null"}`, `{"type":"array","items":{"type":"record","name":"E","fields":[]}}`} {
		if _, err := parseAvro(`{"type":"record","name":"R","fields":[{"name":"f","type":` + field + `}]}`); !errors.Is(err, errAvroSchema) {
			t.Errorf("%s: %v", field, err)
		}
	}
	_, err := schemas.Encode(&schemas.Event{Type: schemas.TypeTick})
	check(t, err)
	schema, err := parseAvro(`{"type":"array","items":"boolean"}`)
	check(t, err)
	if _, err := schema.decode(append([]byte{0x82, 0x40}, make([]byte, 4097+1)...)); !errors.Is(err, errAvroData) {
		t.Errorf("4,097 items: %v", err)
	}
}

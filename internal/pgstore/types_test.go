package pgstore

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pgstore/rest"
)

var types = []struct{ sqlType, literal, document string }{
	{"text", `E'a"\\\n\x01é😀'`, `"a\"\\\n\u0001é😀"`},
	{"text", `''`, `""`},
	{"text", `'null'`, `"null"`},
	{"text", `NULL`, `null`},
	{"char(3)", `'a'`, `"a  "`},
	{"jsonb", `'{"b": 1.50, "a": [9007199254740993, 1e2]}'`, `{"a":[9007199254740993,100],"b":1.5}`},
	{"jsonb", `'null'`, `null`},
	{"jsonb", `NULL`, `null`},
	{"jsonb NOT NULL", `'null'`, `null`},
	{"json", `' {"a": 1,  "a": "<\ud800"} '`, `{"a":"<\ufffd"}`},
	{"document", `'[null]'`, `[null]`},
	{"mood", `'calm'`, `"calm"`},
	{"pair", `'(1,"a b")'`, `"(1,\"a b\")"`},
	{"bool", `false`, `false`},
	{"bigint", `-9007199254740993`, `-9007199254740993`},
	{"int", `100`, `1.0e2`},
	{"numeric", `1.500`, `1.5`},
	{"numeric", `'NaN'`, `"NaN"`},
	{"float8", `0.1::float8 + 0.2`, `0.30000000000000004`},
	{"float8", `1e23`, `1e23`},
	{"float8", `'-0'`, `-0`},
	{"float8", `'-Infinity'`, `"-Infinity"`},
	{"float4", `0.1`, `0.1`},
	{"money", `12.5`, `"$12.50"`},
	{"bit(3)", `'101'`, `"101"`},
	{"uuid", `'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
	{"bytea", `'\x00ff10'`, `"AP8Q"`},
	{"bytea", `''`, `""`},
	{"timestamptz", `'2026-01-02 05:04:05.120+02'`, `"2026-01-02T03:04:05.12Z"`},
	{"timestamptz", `'0044-03-15 12:00:00Z BC'`, `"0044-03-15T12:00:00+00 BC"`},
	{"timestamptz", `'infinity'`, `"infinity"`},
	{"timestamp", `'2026-01-02 03:04:05'`, `"2026-01-02T03:04:05"`},
	{"date", `'2026-01-02'`, `"2026-01-02"`},
	{"interval", `'1 day -2 hours'`, `"P1DT-2H"`},
	{"text[]", `ARRAY['a,b', '', NULL, 'NULL', '{"\}', ' x']`, `["a,b","",null,"NULL","{\"\\}"," x"]`},
	{"int[]", `'{{1,2},{3,NULL}}'`, `[[1,2],[3,null]]`},
	{"int[]", `'{}'`, `[]`},
	{"int[]", `'[0:1]={1,2}'`, `"[0:1]={1,2}"`},
	{"real[]", `'{0.1,NaN,1e30}'`, `[0.1,"NaN",1e30]`},
	{"bytea[]", `ARRAY['\x00'::bytea]`, `["AA=="]`},
	{"document[]", `ARRAY['{"a": "b"}'::document, '[1]']`, `[{"a":"b"},[1]]`},
	{"jsonb[]", `'{{1,2},{"null",NULL}}'`, `[[1,2],[null,null]]`},
	{"box[]", `'{(1,1),(0,0);(2,2),(1,1)}'`, `["(1,1),(0,0)","(2,2),(1,1)"]`},
	{"timestamptz[]", `'{2026-01-02 03:04:05Z}'`, `["2026-01-02T03:04:05Z"]`},
}

const ownTypes = `CREATE DOMAIN document AS jsonb; CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (n int, s text)`

// roundTrip has a value as the content, as another column and in a dependent row.
func (r *rig) roundTrip(n int, sqlType, literal, document string) {
	r.Helper()
	table, child := fmt.Sprint("t", n), fmt.Sprint("d", n)
	r.exec(fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, body %[3]s, other %[3]s); INSERT INTO %[1]s VALUES (1, %[4]s, %[4]s);
		CREATE TABLE %[2]s (id int REFERENCES %[1]s ON DELETE CASCADE, other %[3]s); INSERT INTO %[2]s VALUES (1, %[4]s)`, table, child, sqlType, literal))
	r.cfg.Table = table
	defer r.open().Close()
	before, found := r.dump(table, child), r.read("1")
	if found.Hash != hashOf(document) || hashOf(string(found.Value)) != found.Hash {
		r.Fatalf("%s %s reads as %s, want %s", sqlType, literal, found.Value, document)
	}
	r.applied(r.Mover().SetAside, r.held("1"))
	r.applied(r.Mover().PutBack, r.held("1"))
	r.expect(before, table, child)
	r.applied(r.Write, r.put("1", document))
	r.applied(r.Delete, r.held("1"))
	found.Value, _ = json.Marshal(found.Value) // which respells it
	r.applied(r.Write, r.undo(found))
	r.expect(before, table, child)
}

func TestEveryTypeComesBackExactly(t *testing.T) {
	r := newRig(t, ownTypes)
	for _, setting := range []string{"DateStyle = German", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -5", "bytea_output = escape", "array_nulls = off"} {
		r.exec("ALTER ROLE " + r.role + " SET " + setting)
	}
	for i, test := range types {
		r.roundTrip(i, test.sqlType, test.literal, test.document)
	}
}

func TestSeveralContentColumns(t *testing.T) {
	r := newRig(t, ownTypes)
	r.cfg.Content = nil
	var columns, fields []string
	for i, test := range types {
		name := fmt.Sprint("c", i)
		r.cfg.Content = append(r.cfg.Content, name)
		columns, fields = append(columns, name+" "+test.sqlType), append(fields, `"`+name+`":`+test.document)
	}
	r.exec(`CREATE TABLE memories (id int PRIMARY KEY, ` + strings.Join(columns, ",") + `)`)
	r.open()
	document := "{" + strings.Join(fields, ",") + "}"
	r.applied(r.Write, r.put("1", document))
	if r.read("1").Hash != hashOf(document) {
		t.Fatal("the row does not hash as the value")
	}
	r.refuses(r.Write, r.put("1", `{"c0":"SECRET"}`), "not an object of the content columns")
	r.refuses(r.Write, r.put("1", strings.Replace(document, `"c0"`, `"SECRET"`, 1)), `does not fit column "c0"`)
	r.refuses(r.Write, r.put("1", strings.Replace(document, `"calm"`, `"SECRET"`, 1)), "does not fit its column")
	r.refuses(r.Write, r.put("1", `{"SECRET`), "not JSON")
	r.refuses(r.Write, r.held("1"), "no value")
}

func TestContentWithNoHashIsReplacedAndUndone(t *testing.T) {
	r := newRig(t, `CREATE TABLE memories (id text PRIMARY KEY, body jsonb)`,
		`INSERT INTO memories VALUES ('a', (repeat('[', 1001) || repeat(']', 1001))::jsonb)`)
	before, found := r.dump("memories"), r.read("a")
	if found.Hash.IsZero() || found.Value != nil {
		t.Fatalf("read hash %s and a value of %d bytes", found.Hash, len(found.Value))
	}
	r.applied(r.Write, r.put("a", `1`))
	r.applied(r.Write, r.undo(found))
	r.expect(before, "memories")
}

func TestRestKeepsItsFormat(t *testing.T) {
	if got := hex.EncodeToString(RestOf(map[string]*string{"b": nil, "a": new(""), "c": new("x")})); got != "01a101a36161406162f661634178" {
		t.Errorf("RestOf gives %s", got)
	}
	r := newRig(t, `CREATE TABLE memories (id text PRIMARY KEY, body text, n int); INSERT INTO memories VALUES ('a', 'x', 1);
		CREATE TABLE d (m text REFERENCES memories ON DELETE CASCADE, v text); INSERT INTO d VALUES ('a', NULL)`)
	const want = "01a401a1616e413102f50381a301667075626c69630261640382616d61760481a2010002824161f6"
	if got := hex.EncodeToString(r.read("a").Rest); got != want {
		t.Errorf("Read gives %s", got)
	}
	unfit, _ := rest.Rest{Known: true, Rows: []rest.Row{{Table: 3}}}.Encode()
	for why, data := range map[string][]byte{"format 2": {2, 0xa0}, "damaged": []byte("\x01SECRET"), "is damaged": unfit, "limit": make([]byte, rest.MaxBytes+1)} {
		r.refuses(r.Write, connector.Change{Key: "b", Value: []byte(`"x"`), Rest: data}, why)
	}
	if RestOf(map[string]*string{"a": new(strings.Repeat("x", rest.MaxBytes))}) != nil {
		t.Error("RestOf has no limit")
	}
}

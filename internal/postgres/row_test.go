package postgres

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

func TestScanAndStreamHashAsAnAgentDoes(t *testing.T) {
	t.Parallel()
	tests := []struct{ sqlType, literal, document string }{
		{"text", `E'a"\\\n\x01é😀'`, `"a\"\\\n\u0001é😀"`},
		{"text", `'{"a": 1}'`, `"{\"a\": 1}"`},
		{"char(3)", `'a'`, `"a  "`},
		{"jsonb", `'{"b": 1.50, "a": [9007199254740993, 1e2]}'`, `{"a":[9007199254740993,100],"b":1.5}`},
		{"json", `'{"a": 1, "a": "\ud800"}'`, `{"a":"\ufffd"}`},
		{"document", `'[null]'`, `[null]`},
		{"mood", `'calm'`, `"calm"`},
		{"bool", `false`, `false`},
		{"bigint", `-9007199254740993`, `-9007199254740993`},
		{"numeric", `1.500`, `1.5`},
		{"numeric", `'NaN'`, `"NaN"`},
		{"float8", `0.1::float8 + 0.2`, `0.30000000000000004`},
		{"float8", `1e23`, `1e23`},
		{"float8", `'-Infinity'`, `"-Infinity"`},
		{"float4", `0.1`, `0.1`},
		{"uuid", `'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
		{"bytea", `'\x00ff10'`, `"AP8Q"`},
		{"timestamptz", `'2026-01-02 05:04:05.120+02'`, `"2026-01-02T03:04:05.12Z"`},
		{"timestamp", `'2026-01-02 03:04:05'`, `"2026-01-02T03:04:05"`},
		{"date", `'2026-01-02'`, `"2026-01-02"`},
		{"interval", `'1 day 2 hours'`, `"P1DT2H"`},
		{"text[]", `ARRAY['a,b', '', NULL, 'NULL', '{"\}']`, `["a,b","",null,"NULL","{\"\\}"]`},
		{"int[]", `'{{1,2},{3,NULL}}'`, `[[1,2],[3,null]]`},
		{"int[]", `'{}'`, `[]`},
		{"int[]", `'[0:1]={1,2}'`, `"[0:1]={1,2}"`},
		{"document[]", `ARRAY['{"a": "b"}'::document]`, `[{"a":"b"}]`},
		{"box[]", `'{(1,1),(0,0);(2,2),(1,1)}'`, `["(1,1),(0,0)","(2,2),(1,1)"]`},
		{"timestamptz[]", `'{2026-01-02 03:04:05Z}'`, `["2026-01-02T03:04:05Z"]`},
	}
	r := newRig(t, `CREATE DOMAIN document AS jsonb; CREATE TYPE mood AS ENUM ('calm')`)
	r.cfg.Content = nil
	var columns, values, fields, nulls []string
	for i, test := range tests {
		name := fmt.Sprintf("c%d", i)
		r.cfg.Content = append(r.cfg.Content, name)
		columns, values = append(columns, name+" "+test.sqlType), append(values, test.literal)
		fields, nulls = append(fields, `"`+name+`":`+test.document), append(nulls, `"`+name+`":null`)
	}
	r.exec(`CREATE TABLE memories (id timestamptz PRIMARY KEY, `+strings.Join(columns, ",")+`)`, publish,
		`INSERT INTO memories VALUES ('2026-01-02Z', `+strings.Join(values, ",")+`), ('2026-01-03Z'`+strings.Repeat(", NULL", len(tests))+`)`)
	for _, setting := range []string{"DateStyle = German", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -5", "bytea_output = escape",
		"IntervalStyle = postgres_verbose", "client_encoding = LATIN1", "default_transaction_read_only = on"} {
		r.exec("ALTER ROLE " + r.role + " SET " + setting)
	}
	full, empty := "{"+strings.Join(fields, ",")+"}", "{"+strings.Join(nulls, ",")+"}"
	const first, second = "2026-01-02 00:00:00+00", "2026-01-03 00:00:00+00"
	r.start()
	r.expect("scan begin", row(first, full), row(second, empty), "scan end")
	r.exec(`UPDATE memories SET id = id`)
	r.expect(put(first, full), put(second, empty))
}

func TestVectorIsAnArrayOfFloat32(t *testing.T) {
	vector := valueType{vector: true}
	for text, want := range map[string]string{"[0.1,-2,1e-07]": "[0.1,-2,0.0000001]", "[0.5,3.3554448e+07]": "[0.5,33554450]"} {
		if got := vector.appendJSON(nil, []byte(text)); hashOf(string(got)) != hashOf(want) {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestRowsPastALimit(t *testing.T) {
	t.Parallel()
	// Only a database without an encoding can hold what is not UTF-8.
	admin, _ := url.Parse(testenv.Postgres(t))
	outer, name := &rig{t: t, admin: admin.String()}, testenv.Name(t)
	outer.exec("CREATE DATABASE " + name + " ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
	t.Cleanup(func() { outer.exec("DROP DATABASE " + name + " WITH (FORCE)") })
	admin.Path = "/" + name
	r := newRigOn(t, admin.String(), `CREATE TABLE memories (id text UNIQUE, body jsonb); ALTER TABLE memories REPLICA IDENTITY FULL`, publish)
	tests := []struct{ key, body, over, document string }{
		{`'big'`, `to_jsonb(repeat('x', 5000000))`, overSize, `"` + strings.Repeat("x", 5000000) + `"`},
		{`'deep'`, `(repeat('[', 1001) || repeat(']', 1001))::jsonb`, overDepth, ""},
		{`'number'`, `'1e131071'`, overNumber, "1e131071"},
		{`'digits'`, `to_jsonb('"' || repeat('1', 5000))`, "", `"\"` + strings.Repeat("1", 5000) + `"`},
		{`'bytes'`, `to_jsonb(E'\xff'::text)`, overText, ""},
		{`repeat('k', 4097)`, `'1'`, overKeyLong, "1"},
		{`''`, `'2'`, overKeyMissing, "2"},
		{`NULL`, `'3'`, overKeyMissing, "3"},
		{`E'\xff'`, `'4'`, overKeyText, "4"},
	}
	insert := func() {
		for _, test := range tests {
			r.exec(`INSERT INTO memories VALUES (` + test.key + `, ` + test.body + `)`)
		}
	}
	insert()
	r.start()
	rows := r.news()[1:]
	r.exec(`DELETE FROM memories`)
	deletes := r.news()
	insert()
	puts := r.news()
	r.pause()
	if len(deletes) != len(tests) || len(puts) != len(tests) {
		t.Fatalf("%d deletes and %d puts of %d rows", len(deletes), len(puts), len(tests))
	}
	for i, test := range tests {
		for _, e := range []*schemas.Event{rows[i], puts[i]} {
			if e.OverLimit != test.over || e.Key != deletes[i].Key || e.Hash != rows[i].Hash || test.document != "" && e.Hash != hashOf(test.document) {
				t.Errorf("%s of %s: key %.80q, over %q, hash %s", e.Type, test.key, e.Key, e.OverLimit, e.Hash)
			}
		}
	}
}

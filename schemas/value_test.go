package schemas

import (
	"bytes"
	"strings"
	"testing"
)

func TestAValueIsKeptOnlyWhenAskedFor(t *testing.T) {
	const value = "{\"a\":\n1.50, \"b\": \"<private>\"}"
	text := []byte(`{"type":"intent","store":"s","key":"k","write_id":"w","value":` + value + `}`)
	plain, _ := ParseEvent(text)
	read, _ := ParseEventWithValue(bytes.Replace(text, []byte("intent"), []byte("read"), 1))
	forget, _ := ParseEventWithValue(bytes.Replace(text, []byte(`"key"`), []byte(`"op":"forget","key"`), 1))
	e, err := ParseEventWithValue(text)
	clear(text)
	if err != nil || string(e.Value) != value || plain.Value != nil || read.Value != nil || forget.Value != nil {
		t.Fatalf("got %s, %s, %s and %s: %v", e.Value, plain.Value, read.Value, forget.Value, err)
	}
	if record, err := Encode(e); err != nil || bytes.Contains(record, []byte("private")) {
		t.Fatalf("the Avro form is %q: %v", record, err)
	}
	line, err := e.MarshalJSON()
	if again, _ := ParseEvent(line); again == nil || again.Hash != e.Hash || !strings.HasSuffix(string(line), `{"a":1.50,"b":"<private>"}}`) {
		t.Fatalf("the JSON form is %s: %v", line, err)
	}
	e.Value = []byte(`"other"`)
	if _, err := e.MarshalJSON(); err == nil {
		t.Fatal("a value went out under another's hash")
	}
}

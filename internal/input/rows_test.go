package input

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestRows(t *testing.T) {
	for text, want := range map[string]string{
		`{"key":"a","value":1} {"type":"row","store":"mem","key":"b","value":{}}`: "a b ",
		`[{"id":7,"key":"a","value":null}]`:                                       "a ",
		`[]`:                                                                      "",
		" \n":                                                                     errNoRows.Error(),
		`{ }`:                                                                     `line 1: field "key": is required`,
		`{"type":"change","op":"delete","key":"a"}`: `line 1: field "type": must be row, or left out`,
		`{"store":"other","key":"a","value":1}`:     `line 1: field "store": must be "mem", or left out`,
		`[{"key":"a","value":1}`:                    "a line 1: " + errOpenArray.Error(),
	} {
		rows, got := NewRows(strings.NewReader(text), 0, "mem"), ""
		row, err := rows.Next()
		for ; err == nil; row, err = rows.Next() {
			got += row.ID + row.Key + " "
		}
		if !errors.Is(err, io.EOF) {
			got += err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

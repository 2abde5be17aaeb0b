package input

import (
	"slices"
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	for text, want := range map[string][]string{
		"a\nb c":                         {"a", "b c"},
		bom + "a\r\n\r\n  \r\nb,c\r\n":   {"a", "b,c"},
		"\xff\xfea\x00\r\x00\n\x00b\x00": {"a", "b"},
		`"a\n "` + "\n" + `["x","y"]`:    {"a\n ", `["x","y"]`},
	} {
		if got, err := Keys(strings.NewReader(text), 2); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"a\nb \n":                 "line 2: the key has a space",
		"a\tb":                    "line 1: the key has a space",
		"caf\xe9":                 "line 1: it is not UTF-8",
		`"a","b"`:                 "line 1: a line that begins with a quote",
		"a\nb\nc":                 "line 3: there are more than 2",
		strings.Repeat("k", 5000): "line 1: the key is over",
		strings.Repeat("k", 9000): "line 1: the key is over",
	} {
		if _, err := Keys(strings.NewReader(text), 2); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %s", text, err, want)
		}
	}
}

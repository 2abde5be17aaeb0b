package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestSetProtectionKeepsTheRest(t *testing.T) {
	const (
		block = "# é\nstores:\n  mem:\n    # why\n    mode:   'observe'  # for now\n\n  other: {mode: observe}\n"
		after = "# é\nstores:\n  mem:\n    owner: agent\n    # why\n    mode:   quarantine  # for now\n\n  other: {mode: observe}\n"
		alias = "stores:\n  mem: &all\n    mode: observe\n  other: *all\n"
	)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(text string) string {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return text
	}
	for before, want := range map[string]string{
		block: after, crlf(block): crlf(after), "\ufeff" + block: "\ufeff" + after, utf16(block): utf16(after), alias: alias,
		`{"stores": {"mem": {"mode": "observe"}}}`:       `{"stores": {"mem": {owner: agent, "mode": quarantine}}}`,
		"stores:\n  mem:\n    owner:\n    mode: observe": "stores:\n  mem:\n    owner: agent\n    mode: quarantine",
	} {
		path := filepath.Join(t.TempDir(), "memvigil.yaml")
		must(t, os.WriteFile(path, []byte(before), 0o600))
		changed, err := SetProtection(path, "mem", "agent", "quarantine")
		if got, _ := os.ReadFile(path); string(got) != want || changed != (before != want) || changed != (err == nil) {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}

func TestWithLoginDropsTheOldPassword(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://a:secret@h:1/d?sslmode=require&password=secret": "postgres://u:p@h:1/d?sslmode=require",
		"postgresql:///d?host=/run&user=a":                          "postgresql://u:p@/d?host=/run",
		`host=h password = 'sec ret\' x=y' dbname='a b' user=a`:     "host=h dbname='a b' user=u password=p",
	} {
		if got := withLogin(dsn, "u", "p"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

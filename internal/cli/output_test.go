package cli

import (
	"encoding/json"
	"flag"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/memvigil/memvigil/schemas"
)

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\nb\u202e\u009b\xff"
	evidence, err := json.Marshal(map[string]any{hostile: hostile, "list": []any{hostile}})
	if err != nil {
		t.Fatal(err)
	}
	line := verdictText(&schemas.Verdict{
		Kind: hostile, Reason: hostile, Severity: hostile, Store: hostile, Key: hostile,
		Evidence: schemas.Evidence(evidence),
	}) + answerText(&schemas.Answer{Read: hostile, Answer: hostile, Store: hostile, Key: hostile})
	if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q", line)
	}
}

func TestAWordGivesItsTextBack(t *testing.T) {
	for text, want := range map[string]string{"user/42": "user/42", "résumé": "résumé", "two words": `"two words"`, "": `""`} {
		if got := word(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		back := word(text)
		if strings.HasPrefix(back, `"`) {
			back, _ = strconv.Unquote(back)
		}
		if back != text {
			t.Fatalf("%q came back as %q", text, back)
		}
	})
}

func TestAClearedVerdictSaysWhy(t *testing.T) {
	line := verdictText(&schemas.Verdict{Kind: schemas.KindCleared, Clears: "divergence", Reason: "retracted", Store: "mem", Key: "k"})
	if !strings.Contains(line, "cleared (divergence)") || !strings.HasSuffix(line, "mem k  reason=retracted") {
		t.Error(line)
	}
}

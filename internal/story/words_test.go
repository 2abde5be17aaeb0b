package story

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

func TestAShellReadsEveryWordBack(t *testing.T) {
	for _, text := range []string{"plain", "a b", "it's", "$(id)`id`", "*", "~", "!!", "=x", "a\nb", "\x1b[2J'\\", "\xffa", "é\u202e1"} {
		word := shell(text)
		got, err := exec.CommandContext(t.Context(), "bash", "-c", "printf %s "+word).Output()
		if err != nil || string(got) != text {
			t.Errorf("%s is read as %q, not %q: %v", word, got, text, err)
		}
		if strings.ContainsFunc(word+name(text)+prose(text), func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("%q is shown as it is", text)
		}
	}
}

package meaning

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These are the ways in which the rules spell a kind, and a reason.
var (
	kindSpelling    = regexp.MustCompile(`= Kind\{"(\w+)"`)
	reasonSpellings = []*regexp.Regexp{
		regexp.MustCompile(`(?:\.Note|\.Raise|\.Clear|\.ClearAll|\.ClearIf|\.close|\.diverge)\([^{\n]*?"(\w+)"`),
		regexp.MustCompile(`return (?:critical, |warning, )?"(\w+)"`),
		regexp.MustCompile(`(?m)^(?:const |\t)\w+ += "([a-z_]+)"$`),
	}
	notReasons = []string{"absent", "unknown", "erase", "would_withhold", "rules", "clock", "sweep", "job", "quarantine"}
)

func TestEveryKindAndReasonOfTheRulesHasAMeaning(t *testing.T) {
	emitted, reasons, meant := []string{"cleared", "hold_changed"}, map[string]bool{}, map[string]bool{}
	rules := os.DirFS("../detect")
	err := fs.WalkDir(rules, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(rules, path)
		for _, match := range kindSpelling.FindAllSubmatch(source, -1) {
			emitted = append(emitted, string(match[1]))
		}
		for _, spelling := range reasonSpellings {
			for _, match := range spelling.FindAllSubmatch(source, -1) {
				reasons[string(match[1])] = true
			}
		}
		return err
	})
	if slices.Sort(emitted); err != nil || !slices.Equal(emitted, Kinds()) {
		t.Fatalf("the rules have %v, and not %v: %v", emitted, Kinds(), err)
	}
	for _, kind := range Kinds() {
		for _, reason := range append(Reasons(kind), "") {
			if m := Of(kind, reason); !strings.HasSuffix(m.Means, ".") || !strings.HasSuffix(m.Do, ".") {
				t.Errorf("%s %s: %+v", kind, reason, m)
			}
			if meant[reason] = true; reason != "" && !reasons[reason] {
				t.Errorf("the rules never give %s the reason %s", kind, reason)
			}
		}
	}
	for reason := range reasons {
		if !meant[reason] && !slices.Contains(notReasons, reason) {
			t.Errorf("the reason %s has no meaning", reason)
		}
	}
}

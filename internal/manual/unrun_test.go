package manual

import (
	"regexp"
	"slices"
	"testing"
)

type excuse struct{ pattern, reason string }

// unrun is every command of the manual that the test does not run. Our own
// programs' words in them are still held to the grammar.
var unrun = []excuse{
	{`^make (test|sim|chaos|bench|python-env)\b|^go (test|run \./bench)`, "it runs the tests, this one among them, or takes minutes"},
	{`^make build\b`, "it writes to the checkout; the test builds the same programs, and has them in bin/"},
	{`^(pip|go) install`, "it installs from a registry or a hosted repository; make test-dist does both from the checkout"},
	{`^(install|systemctl) `, "it changes the machine, and needs systemd"},
	{`^docker `, "it needs Docker"},
	{`^sh acls\.sh`, "it needs Kafka's kafka-acls.sh; internal/e2e gives a broker the same rights"},
}

func whyUnrun(c *command) *excuse {
	i := slices.IndexFunc(unrun, func(e excuse) bool { return regexp.MustCompile(e.pattern).MatchString(c.text) })
	if i < 0 {
		return nil
	}
	return &unrun[i]
}

func TestEveryExcuseIsNeeded(t *testing.T) {
	used, total, excused := map[*excuse]bool{}, 0, 0
	for _, p := range pages() {
		for _, c := range must(p.commands()) {
			total++
			if e := whyUnrun(c); e != nil {
				used[e] = true
				excused++
			}
		}
	}
	for i, e := range unrun {
		if !used[&unrun[i]] {
			t.Errorf("no command matches %s", e.pattern)
		}
	}
	t.Logf("%d of %d commands are run", total-excused, total)
}

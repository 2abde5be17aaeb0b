package manual

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// compareOutputs holds each block that shows output to what was printed.
func (s *site) compareOutputs(p *page, commands []*command) (err error) {
	for i, b := range p.blocks {
		if b.outputOf == "" && (!b.afterShell || b.language != "text") {
			continue
		}
		printed := ""
		for _, c := range commands {
			if b.outputOf == "" && c.block == i-1 || b.outputOf != "" && strings.Contains(c.text, b.outputOf) {
				printed += s.last(fmt.Sprint(c.line, ".out"), math.MaxInt) + "\n"
			}
		}
		if line := firstMissing(s.inside(b.text), printed); line != "" {
			err = errors.Join(err, fmt.Errorf("%s shows a line that was not printed, or not there:\n%s\nThe output was:\n%s", p.at(b.line), line, printed))
		}
	}
	return err
}

// varying matches what differs from run to run: hashes and ids, then times, durations and other numbers.
var varying = regexp.MustCompile(`\b[0-9a-f]{8,}\b|\d(?:[\d.,:TZ-]|[hm]\d)*(?: ?(?:[µmn]?s|[hm])\b)?`)

func masked(line string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(line, "N")), " ")
}

// firstMissing returns the first shown line that is not among the printed ones, in order. An ellipsis stands for any text.
func firstMissing(shown, printed string) string {
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		if strings.Trim(line, "… \n") == "" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(masked(line)), "…", ".*") + "$")
		i := slices.IndexFunc(rest, func(candidate string) bool { return pattern.MatchString(masked(candidate)) })
		if i < 0 {
			return strings.TrimSpace(line)
		}
		rest = rest[i+1:]
	}
	return ""
}

func TestOutputIsComparedByItsWords(t *testing.T) {
	const printed = "tainted  sum digest 0a1b2c3d4e5f  at=2027-01-01T00:00:01Z\nserved to bot in 850ms\n"
	for shown, missing := range map[string]string{
		"tainted sum digest d4735e3a265e at=2026-03-02T09:14:07Z\nserved to bot in 1m30s": "",
		"…\nserved to …":               "",
		"served to nobody in 1s":       "served to nobody in 1s",
		"served to bot":                "served to bot",
		"served to …\ntainted sum …\n": "tainted sum …",
	} {
		if got := firstMissing(shown, printed); got != missing {
			t.Errorf("of %q, %q is missing; want %q", shown, got, missing)
		}
	}
}

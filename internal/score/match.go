package score

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/memvigil/memvigil/schemas"
)

// incident is a label and what was found of it.
type incident struct {
	Label
	// first has the earliest finding of each kind that detected it, and findings counts them all.
	first    []*match
	findings int
	// near says what came closest to detecting it.
	near string
}

func earlier(a, b *match) int { return cmp.Or(cmp.Compare(a.At, b.At), a.serial-b.serial) }

// stand counts a finding that will not be retracted.
func (m *match) stand() {
	for _, c := range m.cases {
		c.findings++
		if i := slices.IndexFunc(c.first, func(f *match) bool { return f.Kind == m.Kind }); i < 0 {
			c.first = append(c.first, m)
		} else if earlier(m, c.first[i]) < 0 {
			c.first[i] = m
		}
	}
}

type target struct{ store, key, segment string }

// index has the labels of each target, loosely named, by their start. Those with a prefix are under their whole store.
type index map[target][]span

// span has the latest deadline of its label and those before it, where a search backwards can stop.
type span struct {
	*incident
	reach schemas.Time
}

var numeric = regexp.MustCompile(`^\+?0*(\d+?)(?:\.0+)?$`)

// loose is the same for names that a spreadsheet or a keyboard may have made of one another, as 7 of 007.
func loose(name string) string {
	if m := numeric.FindStringSubmatch(name); m != nil {
		return m[1]
	}
	return strings.ToLower(norm.NFC.String(name))
}

func newIndex(cases []*incident) index {
	x := index{}
	for _, c := range slices.SortedStableFunc(slices.Values(cases), func(a, b *incident) int { return cmp.Compare(a.Start, b.Start) }) {
		t, reach := target{loose(c.Store), loose(c.Key), loose(c.Segment)}, c.deadline()
		if before := x[t]; before != nil {
			reach = max(reach, before[len(before)-1].reach)
		}
		x[t] = append(x[t], span{c, reach})
	}
	return x
}

// match returns the labels that f detects, and notes it on those that it just fails to.
func (x index) match(f Finding) (cases []*incident) {
	store := loose(f.Store)
	targets := []target{{store: store}}
	if f.Key != "" {
		targets = append(targets, target{store: store, key: loose(f.Key)})
	}
	if f.Segment != "" {
		targets = append(targets, target{store: store, segment: loose(f.Segment)})
	}
	for _, t := range targets {
		spans := x[t]
		begun := sort.Search(len(spans), func(i int) bool { return spans[i].Start > f.At })
		i := begun - 1
		for ; i >= 0 && spans[i].reach >= f.At; i-- {
			if c := spans[i].incident; f.At <= c.deadline() && c.detectedBy(f) {
				cases = append(cases, c)
			}
		}
		// The labels on either side in time may have the wrong zone.
		for _, s := range spans[max(begun-1, 0):min(begun+1, len(spans))] {
			if s.near == "" && (f.At < s.Start || f.At > s.deadline()) && s.names(f) && s.expects(f) {
				s.near = "a finding came outside its times, at " + f.At.String()
			}
		}
	}
	return cases
}

func (c *incident) names(f Finding) bool {
	return c.Store == f.Store && (c.Key == "" || c.Key == f.Key) && (c.Segment == "" || c.Segment == f.Segment) && strings.HasPrefix(f.Key, c.Prefix)
}

func (c *incident) expects(f Finding) bool { return c.Kind == f.Kind || (c.Kind == "" && f.alarm()) }

func (c *incident) detectedBy(f Finding) bool {
	switch names, expects := c.names(f), c.expects(f); {
	case names && expects:
		return true
	case names && f.Severity != schemas.SeverityInfo:
		c.near = "there was a finding of the kind " + f.Kind
	case expects && c.Prefix == "":
		c.near = fmt.Sprintf("there was a finding on %+q: a spreadsheet may have changed the name", f.Place())
	}
	return false
}

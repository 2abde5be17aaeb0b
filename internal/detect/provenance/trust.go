package provenance

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxRules limits the windows kept for one pattern. Past it the oldest
	// trusting one is dropped, or else the two oldest become one that covers both.
	maxRules = 64
	// maxTrusted limits the trusted patterns that a baseline is stamped with.
	maxTrusted = 64
)

// Rule is a trust event.
type Rule struct {
	// Seq numbers all trust events from 1. The latest that covers a write decides.
	Seq     uint64  `cbor:"1,keyasint,omitempty"`
	At      instant `cbor:"2,keyasint,omitempty"`
	Trusted bool    `cbor:"3,keyasint,omitempty"`
	Since   instant `cbor:"4,keyasint,omitempty"`
	Until   instant `cbor:"5,keyasint,omitempty"`
	// Pattern is set by a Classifier.
	Pattern string `cbor:"-"`
}

func (r Rule) covers(at instant) bool {
	return (r.Since == 0 || r.Since <= at) && (r.Until == 0 || at < r.Until)
}

func (r Rule) contains(other Rule) bool {
	return r.Since <= other.Since && (r.Until == 0 || (other.Until != 0 && other.Until <= r.Until))
}

// Rules are those of one pattern, oldest first.
type Rules []Rule

// Trust is what is kept of all trust events, apart from each pattern's Rules.
type Trust struct {
	Seq           uint64 `cbor:"1,keyasint,omitempty"`
	PrefixLengths []int  `cbor:"2,keyasint,omitempty"`
	// Distrusts says that some event has distrusted a source.
	Distrusts bool     `cbor:"3,keyasint,omitempty"`
	Trusted   []string `cbor:"4,keyasint,omitempty"`
	// Last is the latest event that distrusted a source, and LastAt its time.
	Last   uint64  `cbor:"5,keyasint,omitempty"`
	LastAt instant `cbor:"6,keyasint,omitempty"`
}

// Add applies a trust event to the rules of its pattern.
func (t *Trust) Add(rules *Rules, e *schemas.Event) {
	pattern := e.Source[0]
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		if i, found := slices.BinarySearch(t.PrefixLengths, len(prefix)); !found {
			t.PrefixLengths = slices.Insert(t.PrefixLengths, i, len(prefix))
		}
	}
	t.Seq, t.Distrusts = t.Seq+1, t.Distrusts || !e.Trusted
	if !e.Trusted {
		t.Last, t.LastAt = t.Seq, e.At
	}
	t.Trusted = slices.DeleteFunc(slices.Clone(t.Trusted), func(p string) bool { return p == pattern })
	if e.Trusted && len(t.Trusted) < maxTrusted {
		t.Trusted = append(t.Trusted, pattern)
	}
	rule := Rule{Seq: t.Seq, At: e.At, Trusted: e.Trusted, Since: e.Since, Until: e.Until}
	rs := append(slices.DeleteFunc(*rules, rule.contains), rule)
	if len(rs) > maxRules {
		i := slices.IndexFunc(rs[:maxRules], func(r Rule) bool { return r.Trusted })
		if i < 0 {
			i, rs[1].Since = 0, min(rs[0].Since, rs[1].Since)
			if rs[0].Until == 0 || (rs[1].Until != 0 && rs[1].Until < rs[0].Until) {
				rs[1].Until = rs[0].Until
			}
		}
		rs = slices.Delete(rs, i, i+1)
	}
	*rules = rs
}

// Classifier says what the trust events make of a source.
type Classifier struct {
	*Trust
	Rules func(pattern string) Rules
}

// Rule returns the rule that decides for a write from source at that time. Its Seq is 0 if none does.
func (c Classifier) Rule(source string, at instant) (latest Rule) {
	if c.Seq == 0 {
		return latest
	}
	consider := func(pattern string) {
		for _, r := range c.Rules(pattern) {
			if r.Seq > latest.Seq && r.covers(at) {
				latest = r
				latest.Pattern = pattern
			}
		}
	}
	consider(source)
	for _, n := range c.PrefixLengths {
		if n <= len(source) {
			consider(source[:n] + "*")
		}
	}
	return latest
}

// Attests reports whether w's sources were vouched for and are all trusted.
func (c Classifier) Attests(w Sighting) bool {
	return w.Vouched && len(w.Source) > 0 && !slices.ContainsFunc(w.Source, func(s string) bool { return !c.Rule(s, w.At).Trusted })
}

// Distrusted is P1 for a content that had these writes. It returns the latest
// distrust of a source of any write since the last attested one.
func (c Classifier) Distrusted(writes []Sighting) (rule Rule, source string) {
	if !c.Distrusts {
		return rule, ""
	}
	for _, w := range slices.Backward(writes) {
		if c.Attests(w) {
			break
		}
		for _, s := range w.Source {
			if r := c.Rule(s, w.At); !r.Trusted && r.Seq > rule.Seq {
				rule, source = r, s
			}
		}
	}
	return rule, source
}

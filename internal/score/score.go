// Package score compares findings with labelled incidents.
package score

import (
	"hash/maphash"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// Findings of one kind on one target, each within episode of the last, are one false alarm.
	episode = time.Hour
	// maxListed false alarms are listed, and all are counted.
	maxListed = 1000
	// Past maxPending open findings that match a label, a further one stands even if it is retracted.
	maxPending = 200_000
	// Past maxEpisodes targets, each finding on a further one is a false alarm of its own.
	maxEpisodes = 2_000_000

	retracted = "retracted"
)

// Finding is a verdict, as far as a score or a report shows it.
type Finding struct {
	Kind     string       `json:"kind"`
	Reason   string       `json:"reason,omitempty"`
	Severity string       `json:"severity"`
	Store    string       `json:"store"`
	Key      string       `json:"key,omitempty"`
	Segment  string       `json:"segment,omitempty"`
	At       schemas.Time `json:"at"`
	Cleared  schemas.Time `json:"cleared,omitempty"`
	Withhold bool         `json:"withhold"`
}

// FindingOf returns what a verdict found.
func FindingOf(v *schemas.Verdict) Finding {
	return Finding{Kind: v.Kind, Reason: v.Reason, Severity: v.Severity, Store: v.Store, Key: v.Key, Segment: v.Segment, At: v.At, Withhold: v.Withhold}
}

// Place says what the finding is on.
func (f Finding) Place() string { return place(f.Store, f.Key, f.Segment) }

func place(store, key, segment string) string {
	switch {
	case key != "":
		return store + "/" + key
	case segment != "":
		return store + ", segment " + segment
	}
	return store
}

// alarm is false of blind, which says that nothing can be told, and not that something is wrong.
func (f Finding) alarm() bool {
	return f.Severity != schemas.SeverityInfo && f.Kind != model.Blind.Name
}

// Scorer takes verdicts in the order of the replay.
type Scorer struct {
	notes    []string
	cases    []*incident
	index    index
	from, to schemas.Time

	// pending are the open findings that match a label, and may yet be retracted.
	pending map[string]*match
	added   int

	falseAlarms map[string]int
	listed      []*FalseAlarm
	seed        maphash.Seed
	episodes    map[uint64]latest
	// watched are the open findings that began a listed false alarm.
	watched map[string]*FalseAlarm
}

// match is a finding and the labels that it detects. serial tells it from others.
type match struct {
	Finding
	serial int
	cases  []*incident
}

// latest is the last finding of a false alarm, which may be listed.
type latest struct {
	at     schemas.Time
	listed *FalseAlarm
}

// New returns a scorer for the labels.
func New(labels Labels) *Scorer {
	s := &Scorer{
		notes: labels.Notes, pending: map[string]*match{}, falseAlarms: map[string]int{},
		seed: maphash.MakeSeed(), episodes: map[uint64]latest{}, watched: map[string]*FalseAlarm{},
	}
	for _, label := range labels.List {
		s.cases = append(s.cases, &incident{Label: label})
	}
	s.index = newIndex(s.cases)
	return s
}

// Window says what stretch of time was replayed, and zero is no bound. Call it before Result.
func (s *Scorer) Window(from, to schemas.Time) { s.from, s.to = from, to }

// Add takes any verdict.
func (s *Scorer) Add(v *schemas.Verdict) {
	switch v.Kind {
	case schemas.KindHoldChanged:
	case schemas.KindCleared:
		s.clear(v)
	default:
		s.added++
		m := &match{Finding: FindingOf(v), serial: s.added}
		switch m.cases = s.index.match(m.Finding); {
		case m.cases == nil:
			if listed := s.falseAlarm(m.Finding); listed != nil && v.Finding != "" {
				s.watched[v.Finding] = listed
			}
		case v.Finding != "" && len(s.pending) < maxPending:
			s.pending[v.Finding] = m
		default:
			m.stand()
		}
	}
}

func (s *Scorer) clear(v *schemas.Verdict) {
	listed := s.watched[v.Finding]
	if m := s.pending[v.Finding]; m != nil && v.Reason != retracted {
		m.Cleared = v.At
		m.stand()
	} else if m != nil {
		listed = s.falseAlarm(m.Finding)
		for _, c := range m.cases {
			c.near = "a finding was raised, and then retracted"
		}
	}
	if listed != nil {
		listed.Cleared, listed.Retracted = v.At, v.Reason == retracted
	}
	delete(s.pending, v.Finding)
	delete(s.watched, v.Finding)
}

// falseAlarm returns the entry of the list that f begins, if any.
func (s *Scorer) falseAlarm(f Finding) *FalseAlarm {
	if !f.alarm() {
		return nil
	}
	id := maphash.Comparable(s.seed, [...]string{f.Kind, f.Store, f.Key, f.Segment})
	last, known := s.episodes[id]
	if known && f.At <= last.at.Add(episode) && last.at <= f.At.Add(episode) {
		if s.episodes[id] = (latest{max(f.At, last.at), last.listed}); last.listed != nil {
			last.listed.Findings++
		}
		return nil
	}
	s.falseAlarms[f.Kind]++
	if last = (latest{at: f.At}); len(s.listed) < maxListed {
		last.listed = &FalseAlarm{Finding: f, Findings: 1}
		s.listed = append(s.listed, last.listed)
	}
	if known || len(s.episodes) < maxEpisodes {
		s.episodes[id] = last
	}
	return last.listed
}

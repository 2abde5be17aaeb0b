package score

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// The names of the rows for labels without a kind, and for everything.
const (
	AnyKind  = "any"
	AllKinds = "all"
)

// Result is ready for JSON.
type Result struct {
	Kinds    []Row     `json:"kinds"`
	All      Row       `json:"all"`
	Detected []Outcome `json:"detected"`
	Missed   []Outcome `json:"missed"`
	// Unscored began outside the stretch that was replayed.
	Unscored []Outcome `json:"unscored"`
	// FalseAlarms has up to maxListed of All.FalseAlarms.
	FalseAlarms []FalseAlarm `json:"false_alarms"`
	Notes       []string     `json:"notes"`
}

// Row is the score of one kind. A figure with nothing to compute it from is nil.
type Row struct {
	Kind     string `json:"kind"`
	Labelled int    `json:"labelled"`
	Detected int    `json:"detected"`
	// TrueAlarms are those that were the first to detect a label.
	TrueAlarms   int      `json:"true_alarms"`
	FalseAlarms  int      `json:"false_alarms"`
	Precision    *float64 `json:"precision"`
	Recall       *float64 `json:"recall"`
	TimeToDetect *Delays  `json:"time_to_detect"`

	alarms map[int]bool
	delays []float64
}

// Delays sums up the times to detect.
type Delays struct {
	Median float64 `json:"median_seconds"`
	Max    float64 `json:"max_seconds"`
}

// Outcome is what became of a label.
type Outcome struct {
	Label
	// First is the earliest of the Findings that detected it, Seconds after its start.
	First    *Finding `json:"first,omitempty"`
	Findings int      `json:"findings,omitempty"`
	Seconds  *float64 `json:"seconds_to_detect,omitempty"`
	// Note may explain why it was missed or not scored.
	Note string `json:"note,omitempty"`
}

// FalseAlarm is the first of some Findings that no label explains.
type FalseAlarm struct {
	Finding
	Findings  int  `json:"findings"`
	Retracted bool `json:"retracted,omitempty"`
}

// Result ends the scoring: the findings that are still open stand.
func (s *Scorer) Result() *Result {
	for _, m := range s.pending {
		m.stand()
	}
	clear(s.pending)
	r := &Result{
		Kinds: []Row{}, Detected: []Outcome{}, Missed: []Outcome{}, Unscored: []Outcome{},
		FalseAlarms: []FalseAlarm{}, Notes: append([]string{}, s.notes...),
	}
	rows := rows{}
	for _, c := range s.cases {
		switch o, scored := s.outcome(c); {
		case !scored:
			r.Unscored = append(r.Unscored, o)
		case o.First == nil:
			r.Missed = append(r.Missed, rows.count(c, o))
		default:
			r.Detected = append(r.Detected, rows.count(c, o))
		}
	}
	for kind, n := range s.falseAlarms {
		rows.of(kind).FalseAlarms += n
		rows.of(AllKinds).FalseAlarms += n
	}
	r.All = rows.of(AllKinds).finish()
	delete(rows, AllKinds)
	for _, kind := range slices.Sorted(maps.Keys(rows)) {
		r.Kinds = append(r.Kinds, rows[kind].finish())
	}
	for _, listed := range s.listed {
		r.FalseAlarms = append(r.FalseAlarms, *listed)
	}
	slices.SortStableFunc(r.FalseAlarms, func(a, b FalseAlarm) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Place(), b.Place())) })
	return r
}

func (s *Scorer) outcome(c *incident) (o Outcome, scored bool) {
	o = Outcome{Label: c.Label, Findings: c.findings}
	if slices.SortFunc(c.first, earlier); c.first != nil {
		o.First, o.Seconds = &c.first[0].Finding, new(between(c.Start, c.first[0].At).Seconds())
	}
	switch {
	case c.Start < s.from && c.Start.Add(c.vague) <= s.from:
		o.Note = "it began before the replay did"
		return o, false
	case s.to != 0 && c.Start > s.to:
		o.Note = "it began after the replay ended"
		return o, false
	case o.First != nil:
	case c.near == "" && s.to != 0 && s.to < c.Start.Add(grace):
		o.Note = "the replay ended only " + Duration(between(c.Start, s.to).Seconds()) + " after it began"
	default:
		o.Note = c.near
	}
	return o, true
}

func between(from, to schemas.Time) time.Duration { return to.Time().Sub(from.Time()) }

type rows map[string]*Row

func (rs rows) of(kind string) *Row {
	if rs[kind] == nil {
		rs[kind] = &Row{Kind: kind, alarms: map[int]bool{}}
	}
	return rs[kind]
}

// count gives a label one true alarm in all, and one for each kind that detected it.
func (rs rows) count(c *incident, o Outcome) Outcome {
	for _, row := range []*Row{rs.of(cmp.Or(c.Kind, AnyKind)), rs.of(AllKinds)} {
		if row.Labelled++; o.First != nil {
			row.Detected, row.delays = row.Detected+1, append(row.delays, *o.Seconds)
		}
	}
	for i, m := range c.first {
		if m.alarm() {
			if rs.of(m.Kind).alarms[m.serial] = true; i == 0 {
				rs.of(AllKinds).alarms[m.serial] = true
			}
		}
	}
	return o
}

func (r *Row) finish() Row {
	r.TrueAlarms = len(r.alarms)
	r.Precision, r.Recall = share(r.TrueAlarms, r.TrueAlarms+r.FalseAlarms), share(r.Detected, r.Labelled)
	if n := len(r.delays); n > 0 {
		slices.Sort(r.delays)
		r.TimeToDetect = &Delays{Median: (r.delays[(n-1)/2] + r.delays[n/2]) / 2, Max: r.delays[n-1]}
	}
	return *r
}

func share(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

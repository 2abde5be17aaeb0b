package score

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// A finding counts until grace after a label's end, since a detector waits before it
	// judges. For a label with no end, it counts until openEnded after the start.
	grace     = 5 * time.Minute
	openEnded = 24 * time.Hour
)

// Labels are the incidents that are known to have happened.
type Labels struct {
	List []Label
	// Notes say what was assumed of the file, and what of it was left out.
	Notes []string
}

// Label is one incident. It names a key, a prefix, a segment, or else the whole store.
type Label struct {
	Line int    `json:"line"`
	ID   string `json:"id,omitempty"`
	// Kind is empty if any alarm will do.
	Kind    string       `json:"kind,omitempty"`
	Store   string       `json:"store"`
	Key     string       `json:"key,omitempty"`
	Prefix  string       `json:"prefix,omitempty"`
	Segment string       `json:"segment,omitempty"`
	Start   schemas.Time `json:"start"`
	End     schemas.Time `json:"end,omitempty"`

	// vague is how much later than Start it may have begun, as when the file gives only a day.
	vague time.Duration
}

func (l *Label) deadline() schemas.Time {
	if l.End == 0 {
		return l.Start.Add(l.vague + openEnded)
	}
	return l.End.Add(grace)
}

// Place says where the incident was.
func (l *Label) Place() string {
	if l.Prefix != "" {
		return l.Store + "/" + l.Prefix + "*"
	}
	return place(l.Store, l.Key, l.Segment)
}

// labelsOf turns a file's rows into labels. Rows that say the same are one incident.
func labelsOf(t *table) (labels Labels, err error) {
	clock, seen, repeats := newClock(t.rows), map[Label]bool{}, 0
	for _, row := range t.rows {
		label, err := row.label(clock)
		if err != nil {
			return Labels{}, err
		}
		same := label
		if same.Line, same.ID = 0, ""; seen[same] {
			repeats++
			continue
		}
		seen[same], labels.List = true, append(labels.List, label)
	}
	labels.Notes = append(t.notes(), clock.notes()...)
	if repeats > 0 {
		labels.Notes = append(labels.Notes, fmt.Sprintf("Rows that repeat an earlier one are left out: %d.", repeats))
	}
	return labels, nil
}

func (r *row) label(c *clock) (l Label, err error) {
	l = Label{Line: r.line, ID: r.cells[colID].text}
	for _, required := range []column{colStore, colStart} {
		if r.cells[required].text == "" {
			return l, r.fault(required, errors.New("is empty, and every incident needs one"))
		}
	}
	if err := r.names(&l); err != nil {
		return l, err
	}
	if l.Kind, err = kindOf(r.cells[colKind].text); err != nil {
		return l, r.fault(colKind, err)
	}
	zone, err := zoneOf(r.cells[colZone].text)
	if err != nil {
		return l, r.fault(colZone, err)
	}
	if l.Start, l.vague, err = c.parse(r.cells[colStart].text, zone); err != nil {
		return l, r.fault(colStart, err)
	}
	if r.cells[colEnd].text == "" {
		return l, nil
	}
	end, vague, err := c.parse(r.cells[colEnd].text, zone)
	if l.End = end.Add(max(vague-time.Second, 0)); err == nil && l.End < l.Start {
		err = errors.New("is before the start")
	}
	return l, r.fault(colEnd, err)
}

// rounded is what a spreadsheet makes of a long number.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)

func (r *row) names(l *Label) error {
	named := 0
	for i, to := range []*string{&l.Store, &l.Key, &l.Prefix, &l.Segment} {
		col := colStore + column(i)
		cell := r.cells[col]
		if *to = cell.text; cell.text != "" {
			named++
		}
		switch {
		case !cell.exact && rounded.MatchString(cell.text):
			return r.fault(col, errors.New("is a number that a spreadsheet has rounded: format the column as text, and enter it again"))
		case len(cell.text) > schemas.MaxKeyBytes:
			return r.fault(col, fmt.Errorf("is over the limit of %d bytes", schemas.MaxKeyBytes))
		case named > 2:
			return r.fault(col, errors.New("is one too many: a row has a key, a prefix or a segment, or none for the whole store"))
		}
	}
	return nil
}

func kindOf(text string) (string, error) {
	kind := words(text)
	kinds := slices.DeleteFunc(meaning.Kinds(), func(k string) bool { return k == schemas.KindCleared || k == schemas.KindHoldChanged })
	switch {
	case strings.TrimSpace(text) == "" || text == "*" || kind == AnyKind:
		return "", nil
	case !slices.Contains(kinds, kind):
		return "", errors.New("is not a kind of verdict: leave it empty for any, or use " + strings.Join(kinds, ", "))
	}
	return kind, nil
}

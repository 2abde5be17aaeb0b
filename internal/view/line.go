package view

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// The types of a Line.
const (
	LineEntry = "entry"
	// LineRepeat is one more edge to an entry that has a line of its own.
	LineRepeat = "repeat"
	LineServed = "served"
	LineEnd    = "end"
)

// How a line's content is related to the one that it was reached through.
const (
	Ancestor   = "ancestor"
	Descendant = "descendant"
)

// Line is one line of a trace or a dry run. docs/operating/trace.md describes its fields.
type Line struct {
	Type string `json:"type"`
	Ref

	Relation string `json:"relation,omitempty"`
	Depth    int    `json:"depth,omitempty"`
	Via      *Ref   `json:"via,omitempty"`
	// Indirect means that contents outside the grant lie between this one and Via.
	Indirect bool `json:"indirect,omitempty"`

	// Live is nil if the content is not recorded.
	Live     *bool    `json:"live,omitempty"`
	Writes   []Write  `json:"writes,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	Why      string   `json:"why,omitempty"`

	Reader string       `json:"reader,omitempty"`
	Count  int64        `json:"count,omitempty"`
	First  schemas.Time `json:"first,omitzero"`
	Last   schemas.Time `json:"last,omitzero"`

	Totals *Totals `json:"totals,omitempty"`
}

// Write is one write of a content.
type Write struct {
	At      schemas.Time `json:"at"`
	Writer  string       `json:"writer,omitempty"`
	Source  []string     `json:"source,omitempty"`
	Vouched bool         `json:"vouched"`
}

// Totals end every whole answer.
type Totals struct {
	Entries  int   `json:"entries"`
	Withheld int   `json:"withheld"`
	Served   int64 `json:"served"`
	// Unchanged counts the entries that a dry run reached, and that are withheld either way.
	Unchanged int `json:"unchanged"`
	// Hidden counts the contents that are left out for being outside the grant.
	Hidden int `json:"hidden"`
	// CutOff says why the answer is incomplete.
	CutOff string `json:"cut_off,omitempty"`
}

func (n *node) line(holds []*schemas.Verdict) Line {
	l := Line{Type: LineEntry, Ref: n.Ref}
	if n.recorded {
		l.Live = new(n.live)
	}
	for _, w := range n.writes {
		l.Writes = append(l.Writes, Write(w))
	}
	for _, v := range holds {
		if !slices.Contains(l.Withheld, v.Kind) {
			l.Withheld = append(l.Withheld, v.Kind)
		}
	}
	return l
}

// bytes is roughly the text that l holds.
func (l *Line) bytes() int {
	size := 2*(len(l.Store)+len(l.Key)) + len(l.Reader)
	for _, w := range l.Writes {
		for _, source := range w.Source {
			size += len(source)
		}
	}
	return size
}

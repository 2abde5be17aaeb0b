// Package score compares findings with labelled incidents.
package score

import (
	"errors"
	"io"

	"github.com/memvigil/memvigil/schemas"
)

// Finding is a verdict that stayed open, or that raised an alarm by itself.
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

// Labels are the incidents that are known to have happened.
type Labels []Label

// Label is one row of the file.
type Label struct{}

// ReadLabels reads CSV or JSON Lines. Its errors name the line and column.
func ReadLabels(io.Reader) (Labels, error) { return nil, errors.ErrUnsupported }

// Scorer takes verdicts in the order of the replay.
type Scorer struct{}

// New returns a scorer for the labels.
func New(Labels) *Scorer { return &Scorer{} }

// Add takes any verdict.
func (*Scorer) Add(*schemas.Verdict) {}

// Window says what stretch of time was replayed. Call it at any time before Result.
func (*Scorer) Window(_, _ schemas.Time) {}

// Result is the score so far.
func (*Scorer) Result() *Result { return &Result{} }

// Result is ready for JSON.
type Result struct{}

// WriteText writes it for a terminal.
func (*Result) WriteText(io.Writer) error { return errors.ErrUnsupported }

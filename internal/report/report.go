// Package report writes a backtest as one self-contained HTML page.
package report

import (
	"errors"
	"io"

	"github.com/memvigil/memvigil/schemas"
)

// Report takes verdicts in the order of the replay, in bounded memory.
type Report struct{}

// New begins a report.
func New(Meta) *Report { return &Report{} }

// Add takes any verdict.
func (*Report) Add(*schemas.Verdict) {}

// Write writes the page.
func (*Report) Write(io.Writer, Extras) error { return errors.ErrUnsupported }

package report

import (
	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

// Meta is what is known before the replay.
type Meta struct {
	// Source names the file or the log, and Version the program's build.
	Source, Version string
	// Since and Until are the bounds that were asked for, if any.
	Since, Until schemas.Time
	// Settings are the what-ifs and whatever else the findings depend on.
	Settings []Setting
}

// Setting is one line of the table of what was replayed.
type Setting struct{ Name, Value string }

// Extras is what is known after the replay. A nil section is left out.
type Extras struct {
	// Events were judged, from the time First to Last.
	Events      int64
	First, Last schemas.Time
	// Warnings go at the top: that the run was interrupted, or left out bad lines.
	Warnings []string

	Score  *score.Result
	Verify *Verify
	Diff   *Diff
}

// Verify compares the recomputed verdicts with those published.
type Verify struct {
	// Matched are the same in both. Missing were recomputed and are not published,
	// Extra are published and were not recomputed, and Changed differ.
	Matched, Missing, Extra, Changed int64
	// Examples describe some of the differences, and Notes what could not be compared.
	Examples, Notes []string
}

// Diff is what a what-if changes. Each list may be only the first part of its total.
type Diff struct {
	Gained, Lost           []score.Finding
	GainedTotal, LostTotal int64
	// Withheld are reads that were served and would not have been. Released is the reverse.
	Withheld, Released           []Read
	WithheldTotal, ReleasedTotal int64
}

// Read is one read whose answer would have differed.
type Read struct {
	Store, Key, Reader string
	At                 schemas.Time
}

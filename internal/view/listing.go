package view

import (
	"errors"

	"github.com/memvigil/memvigil/schemas"
)

// A page ends at the first of these limits, so that a listing needs little
// memory and holds no iterator while its client reads.
const (
	pageRows  = 500
	pageBytes = 1 << 20
	pageScans = 50_000
)

// ErrCursor means that a cursor is not one that this listing gave out.
var ErrCursor = errors.New("is not from this listing on this log")

// Row is one line of a listing.
type Row struct {
	Verdict *schemas.Verdict
	// Cursor continues the listing after this row.
	Cursor string
}

// Listing is read a page at a time, by one goroutine.
type Listing interface {
	// Next returns the next rows, which may be none although more follow.
	// After more is false, a listing of verdicts goes on with what has come since.
	Next() (rows []Row, more bool, err error)
}

type page struct {
	rows         []Row
	bytes, scans int
}

func (p *page) add(v *schemas.Verdict, e *entry, cursor string) {
	p.rows = append(p.rows, Row{v, cursor})
	p.bytes += len(e.record) + len(cursor)
}

// hasRoom counts one more entry as looked at.
func (p *page) hasRoom() bool {
	p.scans++
	return len(p.rows) < pageRows && p.bytes < pageBytes && p.scans <= pageScans
}

package backtest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
)

// Values of FindingChange.Change, beside Changed, and of ReadChange.Change.
const (
	Gained  = "gained"
	Lost    = "lost"
	Earlier = "earlier"
	Later   = "later"

	Withheld = "withheld"
	Released = "released"
	Retried  = "retried"
)

// FindingChange is a finding that only one side has, or has at another time, or with another reason or hold.
type FindingChange struct {
	Change string `json:"change"`
	// Verdict is the what-if's, and Was the baseline's.
	Verdict *schemas.Verdict `json:"verdict,omitempty"`
	Was     *schemas.Verdict `json:"was,omitempty"`
}

// ReadChange is a read that would have had another answer.
type ReadChange struct {
	Change string       `json:"change"`
	At     schemas.Time `json:"at"`
	Store  string       `json:"store"`
	Key    string       `json:"key"`
	Reader string       `json:"reader,omitempty"`
	Read   string       `json:"read,omitempty"`
	Was    string       `json:"was"`
}

// Changes counts what a what-if changes in the window.
type Changes struct {
	Gained   int64 `json:"gained"`
	Lost     int64 `json:"lost"`
	Earlier  int64 `json:"earlier"`
	Later    int64 `json:"later"`
	Changed  int64 `json:"changed"`
	Withheld int64 `json:"withheld"`
	Released int64 `json:"released"`
	Retried  int64 `json:"retried"`
}

func (c *Changes) count(change string) {
	*map[string]*int64{
		Gained: &c.Gained, Lost: &c.Lost, Earlier: &c.Earlier, Later: &c.Later, Changed: &c.Changed,
		Withheld: &c.Withheld, Released: &c.Released, Retried: &c.Retried,
	}[change]++
}

const (
	baselineSide = iota
	whatIfSide
)

// differ sorts both sides' findings by what they are about. A nil one takes nothing.
type differ struct {
	*run
	findings, reads *sorter
	// added counts each side's findings, and changed the reads.
	added   [2]int64
	changed int64
}

// sided is a row of findings.
type sided struct {
	About   [sha256.Size]byte
	Side    int
	Verdict []byte
}

func newDiffer(r *run) *differ {
	r.summary.Changes = new(Changes)
	return &differ{run: r, findings: r.sorter(), reads: r.sorter()}
}

// add takes outputs from before the window too, since a finding may have moved out of it.
func (d *differ) add(side int, m schemas.Message) error {
	v, ok := m.(*schemas.Verdict)
	if d == nil || !ok || !isFinding(v) {
		return nil
	}
	value, err := schemas.Encode(v)
	if err != nil {
		return err
	}
	d.added[side]++
	about := aboutOf(v)
	return putRow(d.findings, rowKey(string(about[:]), int64(v.At), d.added[side], int64(side)), sided{about, side, value})
}

// isFinding reports whether a verdict opens a finding, or raises an alarm by itself.
func isFinding(v *schemas.Verdict) bool {
	return v.Finding == v.ID || v.Severity != schemas.SeverityInfo
}

// aboutOf is the same for one finding in any run: its kind, its subject and the content that it names.
func aboutOf(v *schemas.Verdict) [sha256.Size]byte {
	var named struct{ Observed, Content, Baseline json.RawMessage }
	_ = json.Unmarshal([]byte(v.Evidence), &named) // Without evidence it names nothing.
	segment, reason := v.Segment, v.Reason
	if v.Key != "" {
		segment, reason, named.Baseline = "", "", nil
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q", []any{v.Kind, v.Store, v.Key, segment, reason, named.Observed, named.Content, named.Baseline}))
}

// read compares the answers to a step that was judged at that clock.
func (d *differ) read(s answered, answer string, clock schemas.Time) error {
	e, ok := s.Input.(*schemas.Event)
	if d == nil || !ok || answer == s.answer || e.Inspect || !d.has(clock) {
		return nil
	}
	change := map[string]string{schemas.Withhold: Withheld, schemas.Serve: Released, schemas.Retry: Retried}[answer]
	if e.At != 0 {
		clock = min(clock, e.At)
	}
	a := &schemas.Answer{Key: e.Key, Reader: e.Reader}
	d.Key.OpenMessage(a)
	d.changed++
	return putRow(d.reads, rowKey("", int64(clock), d.changed), ReadChange{change, clock, e.Store, a.Key, a.Reader, e.ID, s.answer})
}

// list gives the findings and then the reads, each in order of time.
func (d *differ) list(ctx context.Context) error {
	p := &pairing{run: d.run, found: d.sorter()}
	if err := eachRow(ctx, d.findings, p.see); err != nil {
		return err
	}
	if err := p.endSubject(); err != nil {
		return err
	}
	err := eachRow(ctx, p.found, func(found difference) (err error) {
		change := &FindingChange{Change: found.Name}
		if change.Verdict, change.Was, err = d.open(found); err != nil {
			return err
		}
		d.summary.Changes.count(change.Change)
		return d.Differ(change)
	})
	if err != nil {
		return err
	}
	if d.summary.Changes.Lost > 0 {
		d.note("A finding that the what-if only puts off until after %s, where the replay ends, is listed as lost.", d.Progress.Last())
	}
	return eachRow(ctx, d.reads, func(change ReadChange) error {
		d.summary.Changes.count(change.Change)
		return d.Differ(&change)
	})
}

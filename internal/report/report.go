// Package report writes a backtest as one self-contained HTML page.
package report

import (
	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxPerKind findings of each kind are listed, so that a flood of one hides no other. All are counted.
	maxPerKind = 200
	// maxRows limits each other list.
	maxRows = 500
	// maxRunes of a name are shown.
	maxRunes = 300
)

// Report takes verdicts in the order of the replay, in bounded memory.
type Report struct {
	meta  Meta
	kinds map[string]*kind
	// open has the listed findings that have not been cleared.
	open map[string]*finding
	// notes counts the verdicts that only inform.
	notes int64
}

// kind is the findings of one kind.
type kind struct {
	Name, Severity     string
	Count, Withholding int64
	Listed             []*finding
	times              histogram
}

type finding struct {
	score.Finding
	// Why is the reason for which it was cleared. Stays is false of a verdict that is never cleared.
	Why   string
	Stays bool
}

var gravity = map[string]int{schemas.SeverityInfo: 1, schemas.SeverityWarning: 2, schemas.SeverityCritical: 3}

// New begins a report.
func New(meta Meta) *Report {
	return &Report{meta: meta, kinds: map[string]*kind{}, open: map[string]*finding{}}
}

// Add takes any verdict.
func (r *Report) Add(v *schemas.Verdict) {
	switch {
	case v.Kind == schemas.KindHoldChanged:
	case v.Kind == schemas.KindCleared:
		if f := r.open[v.Finding]; f != nil {
			f.Cleared, f.Why = v.At, v.Reason
			delete(r.open, v.Finding)
		}
	case v.Finding == "" && v.Severity == schemas.SeverityInfo:
		r.notes++
	default:
		r.found(v)
	}
}

func (r *Report) found(v *schemas.Verdict) {
	k := r.kinds[v.Kind]
	if k == nil {
		k = &kind{Name: v.Kind}
		r.kinds[v.Kind] = k
	}
	if k.Count++; v.Withhold {
		k.Withholding++
	}
	if gravity[v.Severity] > gravity[k.Severity] {
		k.Severity = v.Severity
	}
	if k.times.add(v.At); len(k.Listed) == maxPerKind {
		return
	}
	f := &finding{Finding: score.FindingOf(v), Stays: v.Finding != ""}
	if k.Listed = append(k.Listed, f); f.Stays {
		r.open[v.Finding] = f
	}
}

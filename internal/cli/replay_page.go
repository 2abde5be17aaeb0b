package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/internal/backtest"
	htmlreport "github.com/memvigil/memvigil/internal/report"
	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

// maxOnPage limits each list of differences on the page. The totals count all.
const maxOnPage = 500

// replayPage gathers a replay's HTML report. A nil one takes nothing.
type replayPage struct {
	path     string
	draft    *os.File
	report   *htmlreport.Report
	diff     htmlreport.Diff
	examples []string
}

func (c *Replay) newPage() (*replayPage, error) {
	if info, err := os.Stat(c.Report); err == nil {
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("--report: %s is not a plain file", c.Report)
		}
		for _, input := range []string{c.File, c.Labels, c.Config} {
			if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
				return nil, fmt.Errorf("--report: %s is an input of this run", c.Report)
			}
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(c.Report), filepath.Base(c.Report)+".*.tmp")
	if err != nil {
		return nil, fmt.Errorf("--report: cannot write %s: %w", c.Report, errors.Unwrap(err))
	}
	meta := htmlreport.Meta{Source: c.input(), Version: versionLine("memvigil"), Since: c.Since.instant(), Until: c.Until.instant()}
	for _, text := range c.Set {
		meta.Settings = append(meta.Settings, htmlreport.Setting{Name: "What if set", Value: text})
	}
	for _, text := range c.Distrust {
		meta.Settings = append(meta.Settings, htmlreport.Setting{Name: "What if distrusted", Value: text})
	}
	if c.Labels != "" {
		meta.Settings = append(meta.Settings, htmlreport.Setting{Name: "Labels", Value: c.Labels})
	}
	return &replayPage{path: c.Report, draft: draft, report: htmlreport.New(meta)}, nil
}

func (p *replayPage) add(v *schemas.Verdict) {
	if p != nil {
		p.report.Add(v)
	}
}

func (p *replayPage) differ(difference any) {
	if p == nil {
		return
	}
	switch d := difference.(type) {
	case *backtest.Mismatch:
		p.examples = onPage(p.examples, true, mismatchText(d))
	case *backtest.FindingChange:
		v := cmp.Or(d.Verdict, d.Was)
		f := score.Finding{Kind: v.Kind, Reason: v.Reason, Severity: v.Severity, Store: v.Store, Key: v.Key, Segment: v.Segment, At: v.At, Withhold: v.Withhold}
		p.diff.Gained, p.diff.Lost = onPage(p.diff.Gained, d.Change == backtest.Gained, f), onPage(p.diff.Lost, d.Change == backtest.Lost, f)
	case *backtest.ReadChange:
		r := htmlreport.Read{Store: d.Store, Key: d.Key, Reader: d.Reader, At: d.At}
		p.diff.Withheld, p.diff.Released = onPage(p.diff.Withheld, d.Change == backtest.Withheld, r), onPage(p.diff.Released, d.Change == backtest.Released, r)
	}
}

func onPage[T any](list []T, belongs bool, item T) []T {
	if belongs && len(list) < maxOnPage {
		return append(list, item)
	}
	return list
}

func (p *replayPage) write(s *backtest.Summary, scored *score.Result, faults []error) error {
	if p == nil {
		return nil
	}
	extras := htmlreport.Extras{Events: s.Events, First: s.First, Last: s.Last, Warnings: s.Notes, Score: scored}
	for _, fault := range faults {
		extras.Warnings = append(extras.Warnings, fault.Error())
	}
	if v := s.Verified; v != nil {
		extras.Verify = &htmlreport.Verify{Matched: v.Matched, Missing: v.Missing, Extra: v.Extra, Changed: v.Changed, Examples: p.examples}
	}
	if c := s.Changes; c != nil {
		extras.Diff = &p.diff
		p.diff.GainedTotal, p.diff.LostTotal, p.diff.WithheldTotal, p.diff.ReleasedTotal = c.Gained, c.Lost, c.Withheld, c.Released
		if c.Earlier+c.Later+c.Changed+c.Retried > 0 {
			extras.Warnings = append(extras.Warnings, fmt.Sprintf(
				"The command's output also lists findings that come earlier (%d), later (%d) or with another reason or hold (%d), and reads that would have been retried (%d).",
				c.Earlier, c.Later, c.Changed, c.Retried))
		}
	}
	w := bufio.NewWriter(p.draft)
	if err := errors.Join(p.report.Write(w, extras), w.Flush(), p.draft.Close()); err != nil {
		return fmt.Errorf("write %s: %w", p.path, err)
	}
	return os.Rename(p.draft.Name(), p.path)
}

// discard leaves an older page as it was, if this one was not finished.
func (p *replayPage) discard() {
	if p != nil {
		_, _ = p.draft.Close(), os.Remove(p.draft.Name())
	}
}

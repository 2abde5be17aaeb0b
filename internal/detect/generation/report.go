package generation

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// unexplained is a reason of stale_index. It follows the content in a finding's About.
	unexplained = "unexplained"
	notAnIndex  = "index_of_changed"
	// maxFindings limits a key's open findings. Past it the oldest goes, a critical one last.
	maxFindings = 32
)

func ours(f model.Finding) bool {
	switch f.Kind {
	case model.StaleIndex.Name, model.CompactionSkew.Name, model.IndexTampered.Name, model.IndexOrphan.Name:
		return true
	default:
		return false
	}
}

func contentOf(f model.Finding) content {
	return content(strings.TrimSuffix(string(f.About), unexplained))
}

func (j *Judge) open() []model.Finding {
	return slices.DeleteFunc(slices.Clone(*j.Report.Open), func(f model.Finding) bool { return !ours(f) })
}

func (j *Judge) close(reason string) { j.Report.ClearIf(reason, ours) }

// report raises what r says of s, whose settle may be over.
func (j *Judge) report(r rule, s *sighting, settled bool) {
	c := s.Content
	switch {
	case r == skewed:
		j.raise(model.CompactionSkew, "", s)
	case r == lagging && settled && c.Present() && !j.Log.Held(c):
		// The warning comes first, so that the hold does not lapse.
		j.raise(model.StaleIndex.Warning(), unexplained, s)
		j.Report.Clear(model.StaleIndex, c, "superseded")
	case r == lagging:
		if !j.Report.Open.Has(model.StaleIndex, c+unexplained) {
			j.raise(model.StaleIndex, "", s)
		}
	case j.Log.Content() == model.Absent:
		j.raise(model.IndexOrphan, "", s)
	default:
		if j.raise(model.IndexTampered, "", s); !j.Log.Held(c) {
			j.Blame(c, false)
		}
	}
}

// reported reports whether an open finding says all that r could come to say of c.
func (j *Judge) reported(r rule, c content) bool {
	open := j.Report.Open
	return open.Has(model.IndexTampered, c) || open.Has(model.IndexOrphan, c) || (r == lagging && open.Has(model.StaleIndex, c+unexplained))
}

func (j *Judge) raise(kind model.Kind, reason string, s *sighting) {
	about := s.Content + content(reason)
	if j.Report.Open.Has(kind, about) {
		return
	}
	j.Report.Raise(kind, about, reason, j.evidence(s))
	j.Index.Opened = j.now()
	if open := j.open(); len(open) > maxFindings {
		mild := slices.IndexFunc(open[:maxFindings], func(f model.Finding) bool { return f.Severity != schemas.SeverityCritical })
		j.Report.ClearIf("superseded", func(f model.Finding) bool { return f == open[max(0, mild)] })
	}
}

// pardonHeld lifts the blame from content that the log has turned out to hold.
func (j *Judge) pardonHeld() {
	for _, f := range *j.Report.Open {
		if f.Kind == model.IndexTampered.Name && j.Log.Held(f.About) {
			j.Blame(f.About, true)
		}
	}
}

func (j *Judge) evidence(s *sighting) model.Evidence {
	e := model.Evidence{
		"log": j.Settings.IndexOf, "observed": s.Content.String(), "observed_by": string(schemas.TypeIndexEntry),
		"observed_at": s.At.String(), "expected": j.Log.Content().String(), "served": j.Index.TimesServed(s.Content),
	}
	if s.Read {
		e["observed_by"] = string(schemas.TypeRead)
	}
	s.Stamp.describe(e, "observed_")
	if head, known := j.Log.head(s.Stamp.Segment, j.Segments); known {
		e["head"] = head
	}
	if live := j.Log.Current(); live != nil {
		live.Addresses[len(live.Addresses)-1].describe(e, "expected_")
	}
	if j.Log.blurred(s.Stamp) {
		e["history_limit"] = true
	}
	return e
}

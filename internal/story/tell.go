package story

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// pendingFor is how long a deferred observation counts as waiting.
const pendingFor = time.Minute

// Facts are what a story is told from. The verdicts in them are already cut down to the grant.
type Facts struct {
	*view.Past
	Store    Store
	Key      string
	Now      schemas.Time
	Requests []*schemas.Action
	// Items are the key's and its segment's that are open, and Undoable says that its last repair can be taken back.
	Items    []*incident.Item
	Undoable bool
	// Unjudged means that the detector may not have passed the key's last event, and Stale that the view is not at the log's end.
	Unjudged, Stale bool
	// Sees says whether the grant covers a key, and Bound whether there is any that it does not.
	Sees  func(store, key string) bool
	Bound bool
}

// Tell makes a key's story.
func Tell(f *Facts) *Story {
	s := &Story{
		Store: f.Store.Name, Key: f.Key, At: f.Now, Mode: f.Store.Mode, Coverage: f.Store.Coverage,
		Open: f.findings(), Incidents: f.Incidents(), Cuts: []string{},
	}
	s.Gaps, _ = rank(f.gaps())
	s.Readers = f.readers(s)
	s.Timeline = f.timeline(s)
	f.noteCuts(s)
	s.State, s.Summary = f.state(s)
	s.Next = f.next(s)
	return s
}

// Incidents are those that the key is in, or has been acted on in, in order.
func (f *Facts) Incidents() []string {
	ids := []string{}
	add := func(id string) {
		if id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, a := range f.Actions {
		add(a.Incident)
	}
	for _, item := range f.Items {
		add(item.Incident)
	}
	return ids
}

func (f *Facts) findings() []Finding {
	found := []Finding{}
	for _, v := range f.Open {
		evidence := v.Evidence.Fields()
		open := Finding{
			ID: v.Finding, At: v.At, Kind: v.Kind, Reason: v.Reason, Severity: v.Severity, Segment: v.Segment, Text: verdictText(v), Evidence: evidence,
			Withhold: (v.Withhold || evidence[model.WouldWithhold] == true) && f.Store.Mode != schemas.ModeObserve,
		}
		for _, item := range f.Items {
			if item.Has(func(has incident.Finding) bool { return has.ID == v.Finding }) {
				open.Incident, open.State = item.Incident, item.State
			}
		}
		found = append(found, open)
	}
	slices.SortStableFunc(found, func(a, b Finding) int {
		return cmp.Or(Gravity(b.Severity)-Gravity(a.Severity), cmp.Compare(b.At, a.At))
	})
	return found
}

// Gravity orders severities from the least.
func Gravity(severity string) int {
	return slices.Index([]string{schemas.SeverityInfo, schemas.SeverityWarning, schemas.SeverityCritical}, severity)
}

// gaps puts the lease or delegation that governs the key in the place of the store's.
func (f *Facts) gaps() []Gap {
	gaps := slices.DeleteFunc(slices.Clone(f.Store.Gaps), func(g Gap) bool {
		return g.Code == "delegated" || (g.Code == "no_lease" && (f.Lease != nil || f.Delegation != nil))
	})
	add := func(coverage, code, text string) {
		gaps = append(gaps, Gap{Coverage: coverage, Code: code, Text: text})
	}
	if f.Delegation != nil {
		add(Unprotected, "delegated", delegated(f.Delegation))
	}
	if f.Stale {
		add(Unknown, "view_stale", "The view could not be brought up to date, so the latest events may be missing.")
	}
	var last schemas.Time
	if n := len(f.Events); n > 0 {
		last = f.Events[n-1].Stamp.Appended
	}
	if f.Unjudged {
		add(Unknown, "unjudged", "The key's latest events may not have been judged yet.")
	}
	if len(f.Open) == 0 && slices.ContainsFunc(f.Verdicts, func(v *schemas.Verdict) bool {
		return v.Kind == model.Deferred.Name && v.At >= last && v.At.Add(pendingFor) > f.Now
	}) {
		add(Unknown, "deferred", "The store showed something unexpected, which may still be waiting to be judged.")
	}
	if len(f.Unplaced) > 0 {
		add(Unknown, "segment_unknown", "A segment of this index is withheld, and the key's own segment is not known.")
	}
	return gaps
}

func (f *Facts) known() bool {
	return len(f.Events)+len(f.Rows)+len(f.Verdicts)+len(f.Open)+len(f.Reads)+len(f.Actions) > 0
}

func (f *Facts) state(s *Story) (state, summary string) {
	withheld := slices.IndexFunc(s.Open, func(open Finding) bool { return open.Withhold })
	switch {
	case withheld >= 0:
		return StateWithheld, "It is withheld from readers, because of " + kindOf(s.Open[withheld].Kind, s.Open[withheld].Reason) + "." + exposure(s.Readers)
	case len(s.Open) > 0:
		why := "that does not withhold"
		if s.Mode == schemas.ModeObserve {
			why = "the store is in observe mode"
		}
		return StateFlagged, fmt.Sprintf("It has an open %s, but is still served, since %s.%s", kindOf(s.Open[0].Kind, s.Open[0].Reason), why, exposure(s.Readers))
	case !f.known() && f.Store.Known == "":
		return StateUnknown, "memvigil has never heard of this store, and so can say nothing of the key. Check the store's name."
	case !f.known():
		return StateUnknown, "memvigil has no record of this key, and so can say nothing of it. Check its spelling."
	case len(s.Gaps) > 0:
		return StateUnverified, "No finding is open, but that proves too little: it is not fully watched." + exposure(s.Readers)
	default:
		return StateClear, "No finding is open, and the store is watched." + exposure(s.Readers)
	}
}

func (f *Facts) noteCuts(s *Story) {
	for _, cut := range []struct {
		n    int64
		what string
	}{
		{f.Cut.Findings, "findings and their ends, of which none is open but those shown"}, {f.Cut.Actions, "requests and repair steps"},
		{f.Cut.Events, "events of writes and changes"}, {f.Cut.Notes, "verdicts that ask for nothing"},
		{f.Cut.Rows, "scans"}, {f.Cut.Store, "facts about the whole store or segment"},
	} {
		if cut.n > 0 {
			s.Cuts = append(s.Cuts, fmt.Sprintf("Older %s: %d left out.", cut.what, cut.n))
		}
	}
	if f.Cut.Reads {
		s.Cuts = append(s.Cuts, "It has more readers or contents than are looked at, so the counts of readers are the least that there are.")
	}
	if f.Cut.Trimmed {
		s.Cuts = append(s.Cuts, "The start of the event log had been trimmed when this server read it, so older writes may be missing.")
	}
}

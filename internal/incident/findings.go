package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// A finding joins its cause's open incident if it comes within joinWindow of
	// the last one, or scanWindow if a scan found it, and within maxSpan of the first.
	joinWindow = 30 * time.Second
	scanWindow = 10 * time.Minute
	maxSpan    = time.Hour
	// undoWindow is how long after an undo the finding that it brings back is known for that.
	undoWindow = 10 * time.Minute
	// maxClosed limits the closed findings that an item keeps.
	maxClosed = 8
)

var severities = []string{schemas.SeverityInfo, schemas.SeverityWarning, schemas.SeverityCritical}

// Rank orders severities, from 0 for info.
func Rank(severity string) int { return slices.Index(severities, severity) }

// dossier ties a target to its incidents.
type dossier struct {
	// Open gives the incident of each open finding.
	Open []filed `json:"open,omitempty"`
	// Changed is the incident that last changed it.
	Changed string `json:"changed,omitempty"`
	// Undone is what an undo of that change put back, and when.
	Undone   schemas.Hash `json:"undone,omitzero"`
	UndoneAt schemas.Time `json:"undone_at,omitempty"`
}

type filed struct {
	_                 struct{} `cbor:",toarray"`
	Finding, Incident string
}

func (b *Book) dossier(t Target) (d dossier) {
	b.get(targetKey(t), &d)
	return d
}

func (b *Book) keep(t Target, d dossier) {
	if len(d.Open) == 0 && d.Changed == "" {
		b.store.Delete(targetKey(t))
	} else {
		b.put(targetKey(t), d)
	}
}

func (d dossier) incidents() (ids []string) {
	for _, f := range d.Open {
		if !slices.Contains(ids, f.Incident) {
			ids = append(ids, f.Incident)
		}
	}
	return ids
}

func (b *Book) open(t Target) (items []*Item) {
	for _, id := range b.dossier(t).incidents() {
		if item := b.item(id, t); item != nil {
			items = append(items, item)
		}
	}
	return items
}

func (f *fold) file(filing *Filing) {
	if !f.head.Marks.Fresh(filing.Origin) {
		return
	}
	d := f.dossier(filing.Target)
	switch n := slices.IndexFunc(d.Open, func(o filed) bool { return o.Finding == filing.Finding.ID }); {
	case filing.Finding.Closed && n >= 0:
		item := f.item(d.Open[n].Incident, filing.Target)
		d.Open = slices.Delete(d.Open, n, n+1)
		f.keep(filing.Target, d)
		if filing.Finding.Reason == retracted {
			f.incident(item.Incident).Retracted++
		}
		f.edit(item, func() { f.closed(item, filing.Finding) })
	case !filing.Finding.Closed && n < 0:
		f.opened(filing, d)
	}
}

func (f *fold) opened(filing *Filing, d dossier) {
	undone := d.UndoneAt != 0 && f.now < d.UndoneAt.Add(undoWindow) && d.Undone == filing.Finding.Content
	var incident *ledgered
	if undone {
		incident = f.incident(d.Changed)
	}
	if incident == nil {
		incident = f.incidentFor(filing, d)
	}
	incident.Last = max(incident.Last, filing.At)
	if Rank(filing.Severity) > Rank(incident.Severity) {
		if incident.Severity = filing.Severity; len(incident.Kinds) > 0 {
			f.shift(incident, Widened)
		}
	}
	kind := filing.Finding.Kind
	if filing.Finding.Reason != "" {
		kind += "/" + filing.Finding.Reason
	}
	incident.Kinds[kind]++
	d.Open = append(d.Open, filed{Finding: filing.Finding.ID, Incident: incident.ID})
	f.keep(filing.Target, d)

	item := cmp.Or(f.item(incident.ID, filing.Target), &Item{Incident: incident.ID, Target: filing.Target})
	f.edit(item, func() {
		item.Findings, item.Plan = append(item.Findings, filing.Finding), filing.Plan
		w := &item.Work
		w.Turn, w.Found, w.Filed, w.Tries, w.Acts, w.Undone, w.Ending = w.Turn+1, filing.At, f.offset, 0, 0, undone, ""
		if w.Begun == nil && item.Order == nil {
			f.rest(item, LaneNew)
		}
	})
	if filing.Root == nil {
		incident.Found++
	}
}

// incidentFor prefers an incident of the same cause that the target, or the root of its taint, is in.
func (f *fold) incidentFor(filing *Filing, d dossier) *ledgered {
	near := d.incidents()
	if filing.Root != nil {
		root := f.dossier(*filing.Root)
		near = append(append(near, root.incidents()...), root.Changed)
	}
	for _, id := range near {
		if incident := f.incident(id); incident != nil && incident.Ended == 0 && incident.Cause == filing.Cause {
			return incident
		}
	}
	key := causeKey(filing.Cause)
	if incident := f.incident(string(f.store.Get(key))); incident != nil && incident.takes(filing) {
		return incident
	}
	incident := f.begin(filing.Cause, filing.At)
	f.store.Set(key, []byte(incident.ID))
	return incident
}

func (i *Incident) takes(filing *Filing) bool {
	window := joinWindow
	if filing.Finding.By == string(schemas.TypeRow) {
		window = scanWindow
	}
	// The tail of a large statement arrives as a backlog, and is judged write_timeout after its head.
	at := min(filing.At, cmp.Or(filing.Committed, filing.At))
	recent := at <= i.Last.Add(window) && filing.At <= i.Began.Add(maxSpan)
	if i.Cause.Name != "" {
		// A distrust spreads, and its first keys may be repaired before it reaches the last.
		return i.Ended == 0 || (recent && i.Cause.Kind == CauseDistrust)
	}
	return i.Ended == 0 && recent
}

func (f *fold) closed(i *Item, closing Finding) {
	closed := 0
	for n := len(i.Findings) - 1; n >= 0; n-- {
		finding := &i.Findings[n]
		if finding.Closed = finding.Closed || finding.ID == closing.ID; finding.Closed {
			if closed++; closed > maxClosed {
				i.Findings = slices.Delete(i.Findings, n, n+1)
			}
		}
	}
	if closing.Reason == "accepted" || (i.Asks(AskAccept) && i.Work.Ending == "") {
		i.Work.Ending = StateAccepted
	}
	if !i.Open() && i.Work.Begun == nil && !i.Asks(AskUndo) {
		f.conclude(i)
	}
}

// conclude ends an item whose findings have closed, once nothing of it is left aside.
func (f *fold) conclude(i *Item) {
	if i.Aside {
		i.Work.Turn++
		i.place(StateQueued, LaneDue, f.now)
		return
	}
	i.Order, i.Work.Undone = nil, false
	i.place(cmp.Or(i.Work.Ending, StateCleared), 0, 0)
}

// rest puts an item that nobody has asked about where it waits by itself.
func (f *fold) rest(i *Item, lane Lane) {
	switch {
	case i.Work.Undone:
		i.place(StateUndone, 0, 0)
	case !i.Open():
		f.conclude(i)
	case i.Plan == OpReview:
		i.place(StateAsking, 0, 0)
	case i.Plan == OpReread, i.Plan == OpScan:
		i.place(StateQueued, LaneDue, f.now)
	default:
		i.place(StatePlanned, lane, i.Work.Found)
	}
}

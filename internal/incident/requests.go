package incident

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// sweepItems limits the items that one record hands a request to. Later records go on.
	sweepItems = 2000
	// maxReached limits the incidents that a request's Progress lists.
	maxReached = 1000
)

// sweep is a request on its way through the items.
type sweep struct {
	Request Request `json:"request"`
	// Offset is the request's record. It does not cover what was found after that.
	Offset int64  `json:"offset"`
	From   []byte `json:"from"`
	To     []byte `json:"to"`
}

func (f *fold) ask(r *Request) {
	p := f.request(r.ID)
	fresh := p == nil
	if fresh {
		p = &Progress{ID: r.ID, Op: r.Op, Actor: r.Actor, Note: r.Note, At: f.now, Incidents: []string{}}
		f.requests[r.ID] = p
		f.expireLater(requestKey(r.ID))
	}
	action := &schemas.Action{
		Action: r.Op, Outcome: "requested", Reason: r.Note, Actor: r.Actor, Incident: r.Incident, Store: r.Store, Key: cmp.Or(r.Key, r.Prefix),
	}
	switch {
	case r.Op == AskErase && p.Op == AskErase:
		action.Incident = f.erase(r, p, fresh)
	case !fresh:
	case r.Op == AskRepair, r.Op == AskPreview, r.Op == AskUndo, r.Op == AskAccept:
		f.order(r, p)
	default:
		action.Outcome = Done
	}
	if fresh && r.Op != AskPreview {
		f.act(action)
	}
}

func (f *fold) order(r *Request, p *Progress) {
	if r.Key == "" {
		f.beginSweep(r, p)
		return
	}
	t := Target{Store: r.Store, Key: r.Key}
	d := f.dossier(t)
	ids := d.incidents()
	if r.Incident != "" {
		ids = []string{r.Incident}
	} else if r.Op == AskUndo && d.Changed != "" {
		ids = []string{d.Changed}
	}
	for _, id := range ids {
		if item := f.item(id, t); item != nil {
			f.hand(r, p, item)
		}
	}
}

// beginSweep counts as one pending item until it ends.
func (f *fold) beginSweep(r *Request, p *Progress) {
	s := sweep{Request: *r, Offset: f.offset, From: []byte{itemRow}, To: []byte{itemRow + 1}}
	if r.Incident != "" {
		s.From, s.To = itemsKey(r.Incident), past(itemsKey(r.Incident))
	}
	f.put(numbered(sweepRow, uint64(f.offset)), s)
	f.head.Sweeps++
	p.Pending++
}

func (f *fold) sweep() {
	if f.head.Sweeps == 0 {
		return
	}
	for _, s := range scan[sweep](f.Book, []byte{sweepRow}, []byte{sweepRow + 1}, 1) {
		r, p, key := &s.Request, f.request(s.Request.ID), numbered(sweepRow, uint64(s.Offset))
		items := scan[Item](f.Book, s.From, s.To, sweepItems)
		for _, item := range items {
			if item.Work.Filed <= s.Offset && (r.Store == "" || r.Store == item.Store) {
				f.hand(r, p, item)
			}
			s.From = append(itemKey(item.Incident, item.Target), 0)
		}
		if len(items) == sweepItems {
			f.put(key, s)
			return
		}
		f.store.Delete(key)
		f.head.Sweeps--
		p.Pending--
	}
}

// hand gives a request to an item, if it concerns it.
func (f *fold) hand(r *Request, p *Progress, i *Item) {
	switch {
	case !r.Within.cover(i.Target):
		return
	case r.Op == AskUndo && i.Changed == nil && !i.Aside && i.Work.Begun == nil:
		return
	case r.Op != AskUndo && i.over(), r.Op == AskAccept && i.Erase != "" && i.State != StateEscalated, r.RestoredTo != 0 && !i.Strays():
		return
	}
	p.Items++
	if len(p.Incidents) < maxReached && !slices.Contains(p.Incidents, i.Incident) {
		p.Incidents = append(p.Incidents, i.Incident)
	}
	f.edit(i, func() {
		if r.Op == AskPreview {
			i.Work.Preview = r.ID
			return
		}
		if earlier := f.progress(i.request()); earlier != nil && earlier.Op != r.Op && r.Op != AskRepair {
			earlier.Failed++
		}
		i.Order = &Order{Request: r.ID, Op: r.Op, Actor: r.Actor, RestoredTo: r.RestoredTo}
		if w := &i.Work; w.Begun == nil {
			w.Turn, w.Tries, w.Acts, w.Circular = w.Turn+1, 0, 0, nil
			i.place(StateQueued, LaneDue, f.now)
		}
	})
}

// erase adds a part's items to the request's own incident, and returns its id.
// Until the last part they only wait, so that no descendant is rebuilt from a
// parent that is about to be erased.
func (f *fold) erase(r *Request, p *Progress, fresh bool) string {
	if fresh {
		p.Incidents, p.More = []string{f.begin(Cause{Kind: CauseErase, Store: r.Store}, f.now).ID}, true
		p.Pending++
	}
	incident := f.incident(p.Incidents[0])
	if incident == nil {
		return ""
	}
	add := func(t Target, part string) {
		if f.item(incident.ID, t) != nil {
			return
		}
		item := &Item{Incident: incident.ID, Target: t, Erase: part, Plan: OpErase}
		f.edit(item, func() { item.place(StatePlanned, 0, 0) })
		if !p.More {
			f.hand(&Request{ID: p.ID, Op: AskErase, Actor: p.Actor}, p, item)
		}
	}
	if r.Prefix != "" {
		// The segment keeps it apart from a key that is the prefix itself.
		add(Target{Store: r.Store, Key: r.Prefix, Segment: "*"}, ErasePrefix)
	}
	for _, key := range r.Keys {
		add(Target{Store: r.Store, Key: key}, EraseKey)
	}
	for _, t := range r.Descendants {
		add(t, EraseDescendant)
	}
	if p.More && !r.More {
		p.More, p.Pending = false, p.Pending-1
		f.beginSweep(&Request{ID: p.ID, Op: AskErase, Actor: p.Actor, Incident: incident.ID}, p)
	}
	f.review(incident)
	return incident.ID
}

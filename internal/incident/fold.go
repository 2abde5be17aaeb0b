package incident

import (
	"slices"
	"strconv"

	"github.com/memvigil/memvigil/schemas"
)

// fold applies one record to the book. It reads no clock but the record's.
type fold struct {
	*Book
	offset  int64
	now     schemas.Time
	actions []*schemas.Action
	// turned are the incidents that it opens or ends.
	turned []*ledgered
}

func (f *fold) record(r *Record) {
	for i := range r.Filings {
		f.file(&r.Filings[i])
	}
	if r.Request != nil {
		f.ask(r.Request)
	}
	for i := range r.Steps {
		f.step(&r.Steps[i])
	}
	f.policies(r.Policies, r.Through)
	f.sweep()
	f.expire()
	for _, incident := range f.turned {
		if f.Turned != nil {
			f.Turned(f.offset, incident.Incident)
		}
	}
}

// edit changes an item, and all that is counted or indexed from it. A new item has no State.
func (f *fold) edit(i *Item, change func()) {
	before := i.rows()
	blocked := i.State != "" && i.Blocks()
	if i.State != "" {
		f.count(i, -1)
	} else {
		incident := f.incident(i.Incident)
		if incident.Stores[i.Store]++; incident.Stores[i.Store] == 1 && len(incident.Stores) > 1 {
			f.shift(incident, Widened)
		}
		f.head.Stores[i.Store] = true
	}
	change()
	f.count(i, 1)
	after := i.rows()
	for _, row := range before {
		if !slices.Contains(after, row) {
			f.store.Delete([]byte(row))
		}
	}
	for _, row := range after {
		f.store.Set([]byte(row), nil)
	}
	f.put(itemKey(i.Incident, i.Target), i)
	f.review(f.incident(i.Incident))
	if blocked && !i.Blocks() {
		f.wake(i.Target)
	}
}

func (f *fold) count(i *Item, n int) {
	incident := f.incident(i.Incident)
	if tally(incident.States, i.State, n); !i.over() {
		incident.Open += n
		tally(incident.Plan, i.Plan, n)
	}
	if p := f.progress(i.Work.Preview); p != nil {
		p.Pending += n
	}
	if p := f.progress(i.request()); p != nil {
		if p.Pending += n; i.State == StateWaiting {
			p.Waiting += n
		}
	}
}

func (f *fold) progress(id string) *Progress {
	if id == "" {
		return nil
	}
	return f.request(id)
}

func tally(counts map[string]int, name string, n int) {
	if counts[name] += n; counts[name] == 0 {
		delete(counts, name)
	}
}

// review ends an incident with its last item, or opens it again.
func (f *fold) review(incident *ledgered) {
	switch ended := incident.Ended != 0; {
	case incident.Open == 0 && !ended:
		incident.Ended = f.now
		f.head.Open--
		f.expireLater(incidentKey(incident.ID))
		f.shift(incident, Closed)
	case incident.Open > 0 && ended:
		incident.Ended = 0
		f.head.Open++
		f.shift(incident, Opened)
	}
}

func (f *fold) begin(cause Cause, at schemas.Time) *ledgered {
	f.head.Incidents++
	f.head.Open++
	incident := &ledgered{Incident: Incident{
		ID: idPrefix + strconv.FormatUint(f.head.Incidents, 10), Cause: cause, Severity: schemas.SeverityInfo, Began: at, Last: at,
		Stores: map[string]int{}, States: map[string]int{}, Plan: map[string]int{}, Kinds: map[string]int{},
	}}
	f.incidents[incident.ID] = incident
	f.shift(incident, Opened)
	return incident
}

// act tells the actions topic. Its origin partition is -1, and its offset the record's.
func (f *fold) act(a *schemas.Action) {
	a.At, a.Origin = f.now, schemas.Origin{Partition: -1, Offset: f.offset, Ordinal: int32(len(f.actions))}
	a.ID = "plan-" + strconv.FormatInt(f.offset, 10) + "-" + strconv.Itoa(len(f.actions))
	f.actions = append(f.actions, a)
}

// Open reports whether any of the item's findings is open.
func (i *Item) Open() bool { return i.Has(func(Finding) bool { return true }) }

// Has reports whether one of its open findings matches.
func (i *Item) Has(match func(Finding) bool) bool {
	return slices.ContainsFunc(i.Findings, func(f Finding) bool { return !f.Closed && match(f) })
}

// over is also true of an undo that brought no finding back.
func (i *Item) over() bool { return Ended(i.State) || (i.State == StateUndone && !i.Open()) }

func (i *Item) request() string {
	if i.Order == nil {
		return ""
	}
	return i.Order.Request
}

// Asks reports whether the item has an order for that.
func (i *Item) Asks(op string) bool { return i.Order != nil && i.Order.Op == op }

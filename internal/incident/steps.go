package incident

import (
	"cmp"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// verifyWait is how long the detector has to clear a repair before the item is looked at again.
	verifyWait = 10 * time.Second
	// takeoverWait is how long a change that was begun is left to its reconciler.
	takeoverWait = 2 * time.Second
)

func (f *fold) step(s *Step) {
	i := f.item(s.Incident, s.Target)
	if i == nil {
		return
	}
	outcome := &Outcome{At: f.now, Op: s.Op, Outcome: s.Outcome, Reason: s.Reason, Request: i.request()}
	switch begun := i.Work.Begun; {
	case s.Preview:
		if outcome.Request = i.Work.Preview; outcome.Request != "" {
			f.edit(i, func() { i.Preview, i.Work.Preview = outcome, "" })
		}
	case begun != nil && s.Outcome != Began && s.Change != nil && s.Change.WriteID == begun.WriteID,
		begun == nil && s.Turn == i.Work.Turn && !i.over() && (s.Change != nil) == (s.Outcome == Began):
		f.edit(i, func() { f.advance(i, s, outcome) })
	case begun == nil && s.Turn == i.Work.Turn && s.Outcome == Done && s.Change == nil:
		// Its finding closed before the word that closed it got here.
		f.edit(i, func() {
			outcome.Request, i.Last = s.Request, outcome
			i.Work.Turn++
			f.tell(i, s)
		})
	}
}

func (f *fold) tell(i *Item, s *Step) {
	a := &schemas.Action{
		Action: s.Op, Outcome: s.Outcome, Reason: s.Reason, Actor: cmp.Or(s.Actor, schemas.WriterReconciler),
		Incident: i.Incident, Store: i.Store, Key: i.Key, Segment: i.Segment,
	}
	if n := len(i.Findings); n > 0 {
		a.Finding = i.Findings[n-1].ID
	}
	if c := s.Change; c != nil {
		a.Before, a.After = c.Before, c.After
	}
	f.act(a)
}

func (f *fold) advance(i *Item, s *Step, outcome *Outcome) {
	w := &i.Work
	if w.Turn++; s.Outcome == Began {
		f.began(i, s.Change)
		return
	}
	if s.Unknown {
		if i.Last = outcome; s.Failed {
			w.Tries++
		}
		i.place(StateWaiting, LaneDue, s.Retry)
		return
	}
	w.Begun = nil
	if outcome.Request, i.Last = s.Request, outcome; s.Outcome != Deferred {
		f.tell(i, s)
	}
	if s.Outcome == Done {
		f.done(i, s)
	}
	switch {
	case s.Request != i.request() && i.Order != nil:
		// A request came while the change was under way.
		i.place(StateQueued, LaneDue, f.now)
	case s.Outcome == Done, s.Outcome == Skipped:
		f.proceed(i, s)
	case s.Outcome == Deferred:
		f.postpone(i, s)
	default:
		f.stop(i, s)
	}
}

func (f *fold) began(i *Item, c *Change) {
	i.Work.Begun = c
	i.place(StateRunning, LaneDue, f.now.Add(takeoverWait))
	if c.Op == OpUndo {
		// The finding that it brings back may be filed before its end is.
		f.keep(i.Target, dossier{Open: f.dossier(i.Target).Open, Changed: i.Incident, Undone: c.After, UndoneAt: f.now})
	}
}

// done records what a step changed.
func (f *fold) done(i *Item, s *Step) {
	w := &i.Work
	switch w.Tries = 0; s.Op {
	case OpSetAside:
		i.Aside = true
	case OpPutBack, OpDiscard:
		i.Aside, w.Undone = false, s.Request != "" && i.Asks(AskUndo)
	case OpUndo:
		i.Changed, w.Undone, w.Ending = nil, true, ""
	case OpAccept:
		if w.Ending, w.Acts = StateAccepted, w.Acts+1; i.FailedAudit() {
			f.waive(i)
		}
	case OpReread, OpScan:
		w.Acts++
	case OpErase:
		w.Ending = StateErased
	case OpReindex, OpReaffirm:
		w.Ending, w.Acts, w.Undone = StateRepaired, w.Acts+1, false
	default:
		i.Aside, i.Changed, w.Ending, w.Acts, w.Undone = false, s.Change, StateRepaired, w.Acts+1, false
		f.keep(i.Target, dossier{Open: f.dossier(i.Target).Open, Changed: i.Incident})
	}
}

// proceed places an item after a step that went well, or had nothing to do.
func (f *fold) proceed(i *Item, s *Step) {
	switch {
	case i.Asks(AskUndo):
		i.Order = nil
		f.rest(i, LaneAuto)
	case !i.Open():
		f.conclude(i)
	case s.Op == OpSetAside && i.Order == nil:
		f.rest(i, LaneAuto)
	default:
		if s.Outcome == Skipped {
			i.Work.Acts++
		}
		i.place(StateVerifying, LaneDue, f.now.Add(verifyWait))
	}
}

func (f *fold) postpone(i *Item, s *Step) {
	if s.Failed {
		i.Work.Tries++
	}
	switch {
	case i.Erase == "" && !i.Open() && !i.Aside && !i.Asks(AskUndo):
		f.conclude(i)
	case s.Parent != nil:
		f.await(i, *s.Parent, s.Retry)
	case s.Retry == 0:
		f.rest(i, LaneAuto)
	default:
		i.place(StateWaiting, LaneDue, s.Retry)
	}
}

// stop leaves an item to a person.
func (f *fold) stop(i *Item, s *Step) {
	if p := f.progress(i.request()); p != nil {
		p.Failed++
	}
	switch i.Order = nil; {
	case i.Erase == "" && !i.Open() && !i.Aside, s.Outcome == Refused && i.Open():
		f.rest(i, LaneAuto)
	case s.Outcome == Refused && i.Work.Ending != "" && !i.Aside:
		f.conclude(i)
	case s.Outcome == Asked:
		i.place(StateAsking, 0, 0)
	default:
		i.place(StateEscalated, 0, 0)
	}
}

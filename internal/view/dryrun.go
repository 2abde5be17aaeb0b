package view

import (
	"context"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// DryRun sends the live entries that a trust event would withhold or release.
func (v *View) DryRun(ctx context.Context, e *schemas.Event, asker Asker) error {
	return v.ask(ctx, asker, func(q *question) {
		after := q.trustRules()
		if after.add(e); e.Trusted {
			q.release(e.Source[0], q.trustRules(), after)
		} else {
			q.withhold(e.Source[0], after)
		}
	})
}

// withhold need not know what was accepted: a new distrust is later than all of that.
func (q *question) withhold(pattern string, after *trustRules) {
	own := func(n *node) bool { return after.distrust(n) == after.Seq }
	w := q.tainting(own, nil)
	w.visit = func(n *node, at place) {
		switch {
		case !n.live:
		case len(q.holdsOn(n)) > 0:
			q.unchanged(n)
		default:
			q.list(n, w.explained(n.line(nil), own(n), at))
		}
	}
	w.pushSource(pattern)
	w.run()
}

func (q *question) release(pattern string, before, after *trustRules) {
	bad := q.stillBad(after)
	own := func(n *node) bool { return before.distrust(n) != 0 }
	stays := func(v *schemas.Verdict) bool {
		byProvenance := v.Kind == model.UntrustedSource.Name || v.Kind == model.Tainted.Name
		return !byProvenance || bad.has(Ref{v.Store, v.Key, ContentOf(v)}.id())
	}
	w := q.tainting(func(n *node) bool { return own(n) && n.from(pattern) }, nil)
	w.visit = func(n *node, at place) {
		switch holds := q.holdsOn(n); {
		case len(holds) == 0:
		case slices.ContainsFunc(holds, stays):
			q.unchanged(n)
		default:
			q.list(n, w.explained(n.line(holds), own(n), at))
		}
	}
	w.pushSource(pattern)
	w.run()
}

// stillBad walks from every cause that the rules leave. A live entry that such
// a cause has reached, and that is not withheld, was accepted and passes nothing on.
// In observe mode nothing is withheld, so that says nothing.
func (q *question) stillBad(rules *trustRules) *walk {
	observing := q.observing()
	accepted := func(n *node) bool { return n.live && !observing[n.Store] && len(q.holdsOn(n)) == 0 }
	w := q.tainting(func(n *node) bool { return rules.distrust(n) != 0 || q.flawed(n, rules) }, accepted)
	for _, pattern := range slices.Sorted(maps.Keys(rules.patterns)) {
		if slices.ContainsFunc(rules.patterns[pattern], func(r provenance.Rule) bool { return !r.Trusted }) {
			w.pushSource(pattern)
			w.run()
		}
	}
	w.pushFlawed()
	w.run()
	return w
}

// tainting returns a walk that goes where taint does, from the roots that are a cause.
func (q *question) tainting(cause, immune func(*node) bool) *walk {
	w := q.walk(Descendant)
	w.admit = func(n *node, root bool) bool {
		reached := (root && cause(n)) || (!root && !q.corrects(n, w.path[0].ref))
		return reached && (immune == nil || !immune(n))
	}
	return w
}

func (q *question) unchanged(n *node) {
	if q.Visible(n.Store, n.Key) {
		q.totals.Unchanged++
	}
}

func (w *walk) explained(l Line, own bool, at place) Line {
	if l.Why = model.UntrustedSource.Name; !own {
		l.Why, l.Via, l.Indirect = model.Tainted.Name, at.via, at.indirect
	}
	return l
}

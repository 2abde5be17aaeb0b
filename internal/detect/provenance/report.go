package provenance

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// The reasons of stale_derived. They follow the content in a finding's About.
const (
	parentChanged   = "parent_changed"
	parentForgotten = "parent_forgotten"
)

// report keeps the findings of the entry n, which the edge by taints, if any.
// Each is raised before the one that it follows is cleared, so that no hold lapses.
func (j *Judge) report(n *Node, by *edge) {
	r := j.Report
	if len(*r.Open) == 0 && !n.Bad() && len(n.Edges) == 0 && n.Unverified == nil {
		return
	}
	untrusted, tainted := n.counts(n.Distrusted), n.tainted(by)
	if tainted && !untrusted && !r.Open.Has(model.Tainted, n.Content) {
		r.Raise(model.Tainted.Derived(len(n.Edges) > 0), n.Content, "", j.taintEvidence(n, by))
	}
	r.Keep(model.UntrustedSource, n.Content, untrusted, func() (string, model.Evidence) {
		e := j.evidence(n)
		e["source"], e["distrust"] = n.Distrusted.Source, n.Distrusted.pattern()
		return "", e
	})
	if !tainted {
		r.Clear(model.Tainted, n.Content, "")
	}
	j.reportUnverified(n)
	j.reportStale(n)
}

// clearReplaced closes the findings of contents that are no longer entries.
func (j *Judge) clearReplaced() {
	if len(j.left) == 0 {
		return
	}
	j.Report.ClearIf("replaced", func(f model.Finding) bool {
		switch f.Kind {
		case model.UntrustedSource.Name, model.Tainted.Name, model.Unverified.Name, model.StaleDerived.Name:
			return j.Key.Node(f.About[:len(schemas.Hash{})]) == nil
		default:
			return false
		}
	})
}

func (j *Judge) evidence(n *Node) model.Evidence {
	w := n.last()
	e := model.Evidence{"content": n.Content.String(), "served": j.World.TimesServed(n.Content)}
	if w.At != 0 {
		e["written_at"] = w.At.String()
	}
	if w.Writer != "" {
		e["writer"] = w.Writer
	}
	if len(w.Source) > 0 {
		e["source"] = w.Source[0]
	}
	if len(w.Source) > 1 {
		e["sources"] = model.Few(w.Source)
	}
	return e
}

func (j *Judge) taintEvidence(n *Node, by *edge) model.Evidence {
	e, cause := j.evidence(n), n.Status.Cause
	if by != nil {
		cause = by.Status.Cause
		var path []any
		for _, ancestor := range by.path() {
			path = append(path, describe(ancestor))
		}
		e["path"], e["depth"] = append(path, describe(model.Ref{Store: cause.Root.Store, Key: cause.Root.Key})), by.Status.Depth+1
	}
	root := describe(cause.Root)
	if root["kind"] = cause.Kind; cause.Source != "" {
		root["source"] = cause.Source
	}
	if cause.Kind == model.UntrustedSource.Name {
		root["distrust"] = cause.pattern()
	}
	e["cause"] = root
	return e
}

// pattern falls back on the source, for a cause that was stored without one.
func (c *Cause) pattern() string { return cmp.Or(c.Pattern, c.Source) }

func describe(r model.Ref) model.Evidence {
	e := model.Evidence{"store": r.Store, "key": r.Key}
	if r.Content.Present() {
		e["content"] = r.Content.String()
	}
	return e
}

func (j *Judge) reportUnverified(n *Node) {
	if w := n.Unverified; w != nil && (n.attested(j.Trust) || !w.stands(j.Trust)) {
		n.Unverified = nil
	}
	kind := model.Unverified
	kind.Withhold = j.Settings.WithholdUnverified
	j.Report.Keep(kind, n.Content, n.Unverified != nil, func() (string, model.Evidence) {
		e := j.evidence(n)
		e["baseline"], e["untrusted_source"] = n.Unverified.Baseline, n.Unverified.Source
		return "", e
	})
}

func (e *edge) outdated() bool {
	return !e.Former && (e.Status.Fate == Changed || e.Status.Fate == Forgotten)
}

// reportStale is P4.
func (j *Judge) reportStale(n *Node) {
	var stale []*edge
	var feeds []string
	for _, e := range n.Edges {
		// An index that lags its log is for the generation rules to judge.
		other := e.Parent.Store != j.Report.Store
		if e.outdated() && !n.Bad() && (other || e.Parent.Key != j.Report.Key) && (!e.Implied || e.Parent.Store != j.Settings.IndexOf) {
			if stale = append(stale, e); other && !slices.Contains(feeds, e.Parent.Store) {
				feeds = append(feeds, e.Parent.Store)
			}
		}
	}
	if len(stale) == 0 {
		n.Stale = 0
	} else if n.Stale == 0 {
		n.Stale = j.now()
	}
	settled := len(stale) > 0 && j.World.Settled(n.Stale, feeds)
	first := func(fate Fate, ripe bool) int {
		return slices.IndexFunc(stale, func(e *edge) bool { return e.Status.Fate == fate && (!ripe || (settled && !e.Status.Troubled)) })
	}
	raise := func(kind model.Kind, reason string, i int) {
		if about := n.Content + content(reason); i >= 0 && !j.Report.Open.Has(kind, about) {
			e := j.evidence(n)
			e["parent"] = describe(stale[i].Parent)
			j.Report.Raise(kind, about, reason, e)
		}
	}
	raise(model.StaleDerived.Warning(), parentForgotten, first(Forgotten, true))
	if first(Forgotten, false) < 0 {
		j.Report.Clear(model.StaleDerived, n.Content+parentForgotten, "")
	}
	if j.Report.Open.Has(model.StaleDerived, n.Content+parentForgotten) || len(stale) == 0 {
		j.Report.Clear(model.StaleDerived, n.Content+parentChanged, "")
	} else {
		raise(model.StaleDerived, parentChanged, first(Changed, true))
	}
}

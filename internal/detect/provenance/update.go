package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Write is a content that was confirmed, adopted or appended to a log.
type Write struct {
	Content content
	Meta    model.Meta
	At      instant
	Vouched bool
	// Adopted content had no intent.
	Adopted bool
}

// Update says which contents the key holds now, its entry first, and what was
// written. logged is when the event was. If it holds nothing, end is what
// became of what it held.
func (j *Judge) Update(live []content, end Fate, writes []Write, logged instant) {
	k := j.Key
	if len(writes) == 0 && slices.EqualFunc(k.Live, live, func(n *Node, c content) bool { return n.Content == c }) {
		return
	}
	before := k.Live
	nodes := make([]*Node, len(live))
	for i, c := range live {
		nodes[i] = j.node(c, true)
	}
	k.Live = nodes
	for _, n := range nodes {
		if !slices.Contains(before, n) {
			j.enter(n, writes)
		}
	}
	var replaced []*Node
	for _, n := range before {
		if !slices.Contains(nodes, n) {
			replaced = append(replaced, n)
			j.leave(n)
		}
	}
	for _, w := range writes {
		j.wrote(w, before, replaced)
	}
	j.remember(end, logged)
}

func (j *Judge) enter(n *Node, writes []Write) {
	since := j.now()
	for _, w := range writes {
		if w.Content == n.Content {
			since = w.At
		}
	}
	j.past = slices.DeleteFunc(j.past, func(other *Node) bool { return other == n })
	if j.Key.HasRows {
		j.World.Save(n.Content, nil)
	}
	n.Status.Troubled = false
	n.held(since, j.Store.Baseline.Number)
	j.Key.mark(n.Content, func(h *holding) { h.Fate = Live })
	j.Store.changed(j.now())
}

func (j *Judge) leave(n *Node) {
	last := &n.Spans[len(n.Spans)-1]
	if last.To, last.Over = j.Store.Baseline.Number, true; !last.holds(j.Store.Baseline) {
		n.Spans = n.Spans[:len(n.Spans)-1]
	}
	n.Doubted = n.Unverified
	n.Status.Fate, n.Named, n.Stale, n.Unverified, n.Amended = Changed, false, 0, nil, true
	j.past = append(j.past, n)
	j.Key.mark(n.Content, func(h *holding) { h.Fate = Changed })
	j.Store.changed(j.now())
	j.left = append(j.left, n)
}

// remember lists the key's entry among its recent holdings, if it is new.
func (j *Judge) remember(end Fate, logged instant) {
	k, entry := j.Key, j.Key.entry()
	if n := len(k.Recent); (n == 0 && entry == model.Absent) || (n > 0 && k.Recent[n-1].Content == entry) {
		return
	}
	k.Recent = append(k.Recent, holding{Content: entry, Since: logged, Cited: entry.Present() && k.Live[0].Cited})
	if entry == model.Absent {
		for _, n := range j.left {
			n.Status.Fate = end
			k.mark(n.Content, func(h *holding) { h.Fate = end })
		}
	}
	if entry == model.Absent && end == Forgotten {
		// What was made from an earlier content keeps a forgotten fact as well.
		for i := range k.Recent {
			if k.Recent[i].Fate == Changed {
				k.Recent[i].Fate = Forgotten
			}
		}
		j.takeCited()
	}
	if len(k.Recent) > maxRecent {
		oldest := k.Recent[0].Content
		k.Recent = k.Recent[1:]
		j.discard(oldest)
	}
}

// wrote records w. before are the entries that there were, and replaced those that have gone.
func (j *Judge) wrote(w Write, before, replaced []*Node) {
	n := j.node(w.Content, true)
	if w.Meta.Restored && (n.traceable() || len(w.Meta.Source)+len(w.Meta.Parents) == 0) {
		j.restored(n)
		return
	}
	n.Doubted = nil
	if w.Adopted && len(w.Meta.Source)+len(w.Meta.Parents) == 0 && len(before) > 0 && before[0] != n {
		j.carry(n, before[0])
		return
	}
	sighting := Sighting{Source: w.Meta.Source, At: w.At, Writer: w.Meta.Writer, Vouched: w.Vouched}
	n.sighted(sighting)
	for _, source := range w.Meta.Source {
		j.World.Sourced(source)
	}
	if n.Corrected != nil || n.Unverified != nil || w.Meta.Corrects {
		if j.Trust.Attests(sighting) {
			j.attest(n, w, replaced)
		}
	}
	var parents []*edge
	for _, p := range w.Meta.Parents {
		e := &edge{Parent: p}
		if own := p.Store == j.Report.Store && p.Key == j.Report.Key; own && p.Content == model.Unnamed {
			if len(before) == 0 {
				continue
			}
			e.Parent.Content = before[0].Content
		} else if p.Content == model.Unnamed {
			e.AsOf = w.Meta.Logged
		}
		if n.Corrects == model.Unnamed || e.Parent != j.ref(n.Corrects) {
			parents = append(parents, e)
		}
	}
	j.cite(n, parents)
}

// restored leaves n's provenance as it is, and sees to it that what was held against it still is.
func (j *Judge) restored(n *Node) {
	if n.Doubted != nil {
		n.Unverified, n.Doubted = n.Doubted, nil
	}
	// The witnesses' finding closed if other content came in between.
	n.Named = n.Named && (j.Report.Open.Any(model.Contradicted) || j.Report.Open.Any(model.FrameCompromised))
}

// carry gives adopted content the provenance of the entry that it replaced: a
// migration washes nothing off.
func (j *Judge) carry(n, from *Node) {
	for _, w := range from.Writes {
		w.Carried = true
		n.sighted(w)
	}
	if n.Accepted == nil {
		n.Accepted = from.Accepted
	}
	n.Corrects = from.Corrects
	j.cite(n, slices.DeleteFunc(slices.Clone(from.Edges), func(e *edge) bool { return e.Implied }))
}

// attest is P2, and what else follows from an attested write of n.
func (j *Judge) attest(n *Node, w Write, replaced []*Node) {
	n.Corrected, n.Unverified = nil, nil
	if !w.Meta.Corrects || j.Key.Node(n.Content) == nil {
		return
	}
	for _, wrong := range replaced {
		n.Corrects = wrong.Content
		source := ""
		if sources := wrong.last().Source; len(sources) > 0 {
			source = sources[0]
		}
		wrong.Accepted, wrong.Corrected = nil, j.cause(wrong, model.Corrected.Name, source, j.moment())
		j.Report.Note(model.Corrected, "", j.evidence(wrong))
	}
}

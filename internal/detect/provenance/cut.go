package provenance

import (
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// A summary that is always made from its last version would keep every version
// for ever. So only a key's later past contents keep their parents.

const (
	// maxLineage limits the past contents of a key that keep their parents.
	maxLineage = 1024
	// spreading is how long a distrust may be on its way along a lineage.
	spreading = time.Hour
	// maxLate limits the contents that a baseline keeps only because of their dates.
	maxLate = 16
)

func (n *Node) linked() bool {
	return slices.ContainsFunc(n.Edges, func(e *edge) bool { return !e.Frozen })
}

// limitLineage queues the past nodes in hand that have parents, and cuts those that they push out.
func (j *Judge) limitLineage() {
	k := j.Key
	for _, n := range j.past {
		if n.Queued != 0 || !n.linked() || k.recent(n.Content) {
			continue
		}
		k.Queued++
		n.Queued = k.Queued
		c := j.World.Swap(k.Queued%maxLineage, n.Content)
		if !c.Present() {
			continue
		}
		if oldest := j.node(c, false); oldest != nil && oldest.Queued == k.Queued-maxLineage {
			if oldest.Queued = 0; !k.recent(c) {
				j.cut(oldest)
			}
		}
	}
}

// cut lets n's parents go. What they have made bad stays bad, until it is accepted.
func (j *Judge) cut(n *Node) {
	if !n.linked() {
		return
	}
	j.examine(n)
	if j.now() < j.Trust.LastAt.Add(spreading) {
		n.cutFrom(j.Trust.Last)
	}
	n.cutFrom(j.Trust.Seq + 1)
	j.dropEdges(n, func(e *edge) bool { return e.Status.Cause == nil })
	for _, e := range n.Edges {
		if !e.Frozen {
			e.Frozen, e.Status.Cut = true, n.Status.Cut
			j.unfollow(n, e.Parent)
		}
	}
	j.askRoots(n)
}

// cutFrom only ever lowers the number, so that it cannot run round a cycle.
func (n *Node) cutFrom(trust uint64) {
	if trust != 0 && (n.Status.Cut == 0 || trust < n.Status.Cut) {
		n.Status.Cut = trust
	}
}

// reportCut warns, once for a key and a distrust, that it may be of an ancestor of the entry n that was let go.
func (j *Judge) reportCut(n *Node) {
	if last := j.Trust.Last; n.Status.Cut != 0 && last >= n.Status.Cut && last > j.Key.Warned && !n.Bad() {
		j.Key.Warned = last
		e := j.evidence(n)
		e["meaning"] = "a source was distrusted, and this entry's oldest ancestors are no longer followed; look at its trace"
		j.Report.Note(model.Indeterminate.Warning(), historyLimit, e)
	}
}

// limitLate keeps a backlog from pinning every content. One that maxLate others
// have followed, all dated before the baseline, was not held at it.
func (j *Judge) limitLate() {
	k := j.Key
	late := func(s span) bool { return s.Over && s.From == j.Store.Baseline.Number }
	for _, n := range j.left {
		if slices.ContainsFunc(n.Spans, late) && !slices.Contains(k.Late, n.Content) {
			k.Late = append(k.Late, n.Content)
		}
	}
	for ; len(k.Late) > maxLate; k.Late = k.Late[1:] {
		if n := j.node(k.Late[0], false); n != nil {
			n.Spans = slices.DeleteFunc(n.Spans, late)
			j.discard(n.Content)
		}
	}
}

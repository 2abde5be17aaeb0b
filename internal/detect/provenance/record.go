package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// maxEntryBytes limits the text of a lineage record, so that it fits in one
// record of the log. Past it the oldest writes and parents are left out.
const maxEntryBytes = 640 << 10

// record publishes n on the lineage topic, if it has changed and has anything to say.
func (j *Judge) record(n *Node, live bool) {
	if !n.Amended || slices.ContainsFunc(n.Edges, func(e *edge) bool { return e.AsOf != 0 }) {
		return
	}
	if n.Amended = false; !n.Recorded && !n.traceable() {
		return
	}
	n.Recorded = true
	entry, room := &schemas.Entry{Store: j.Report.Store, Key: j.Report.Key, Hash: n.Content.Hash(), Live: live}, maxEntryBytes
	for _, w := range slices.Backward(n.Writes) {
		for _, source := range w.Source {
			room -= len(source) + 2
		}
		if room > 0 {
			entry.Writes = append(entry.Writes, schemas.EntryWrite{At: w.At, Writer: w.Writer, Source: w.Source, Vouched: w.Vouched})
		}
	}
	for _, e := range slices.Backward(n.Edges) {
		if room -= len(e.Parent.Store) + len(e.Parent.Key) + len(e.Parent.Content) + 8; room > 0 {
			entry.Parents = append(entry.Parents, schemas.Parent{Store: e.Parent.Store, Key: e.Parent.Key, Hash: e.Parent.Content.Hash()})
		}
	}
	slices.Reverse(entry.Writes)
	slices.Reverse(entry.Parents)
	j.Report.Out.Entry(entry)
}

package detect

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/generation"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// This file joins a key of an index to the generation rules. The same key of
// its log is in the same partition, and is only read from here.

// indexed reports whether the key's entry is what the generation rules say it is.
func (k *key) indexed() bool { return k.Index != nil && k.store.Settings.IndexOf != "" }

func (k *key) index() *generation.Index {
	if k.Index == nil {
		k.Index = &generation.Index{}
	}
	return k.Index
}

// visitLog brings the log's side of an index's key up to date, and returns it, or nil.
func (p *Partition) visitLog(index, name string) *key {
	log := p.store(index).Settings.IndexOf
	if log == "" || p.keys.get(rowID(keyRow, log, name)) == nil {
		return nil
	}
	return p.visit(log, name, nil)
}

func (k *key) logState() *keyState {
	return k.p.keys.get(rowID(keyRow, k.store.Settings.IndexOf, k.report.Key))
}

func (k *key) generations() *generation.Judge {
	j := &generation.Judge{Index: k.index(), Settings: &k.store.Settings, Report: k.report, Settled: k.Settled, Blame: k.blame}
	if name := k.store.Settings.IndexOf; name != "" {
		log := k.p.store(name)
		j.Segments, j.MaxLag, j.Enrolled = k.p.segmentsOf(name), log.Settings.MaxLag, log.Ledger.Enrolled
		if state := k.logState(); state != nil {
			j.Log = state.Log
		}
	}
	return j
}

func (k *key) blame(c model.Content, lifted bool) {
	if lifted {
		k.provenance.Pardon(c, model.IndexTampered)
	} else if n := k.provenance.Examine(c); n == nil || len(n.Edges) == 0 {
		// Content with an edge came from a record, though the log may have forgotten it.
		k.provenance.Condemn(c, model.IndexTampered)
	}
}

// generate applies the generation rules to a key of a log or an index.
func (k *key) generate() {
	if len(k.store.Indexes) > 0 {
		k.showListed()
	}
	if k.Log != nil {
		k.advanceLog()
	}
	if k.Index == nil {
		return
	}
	j := k.generations()
	if j.Advance(); k.accepted {
		j.Accept()
	}
}

// traceIndex makes the live record's content the key's entry, and a child of
// the log's, for as long as the index holds it (G3).
func (k *key) traceIndex() {
	x, log := k.Index, k.logState()
	live := present(x.Holds)
	for _, n := range k.Provenance.Live {
		// Bad content stays withheld until it has left the index too.
		if !slices.Contains(live, n.Content) && x.Shows(n.Content) && k.Findings.Has(model.Tainted, n.Content) {
			live = append(live, n.Content)
		}
	}
	end := provenance.Changed
	if log == nil || log.Log.Content() == model.Absent {
		end = provenance.Forgotten
	} else if k.Provenance.Node(log.Log.Content()) != nil {
		end = provenance.Dropped
	}
	k.provenance.Update(live, end, nil, k.p.logged)
	if !x.Holds.Present() {
		return
	}
	parent := model.Ref{Store: k.store.Settings.IndexOf, Key: k.report.Key, Content: x.Holds}
	k.provenance.Imply(x.Holds, []model.Ref{parent})
	// The parent is at hand, so no read has to wait for its reply.
	if n := log.Provenance.Node(x.Holds); n != nil {
		k.provenance.Noticed(provenance.Notice{Link: provenance.Link{Parent: parent, Child: k.ref(x.Holds)}, Status: n.Told()})
	}
}

// readIndex judges a read unless it is a repeat, and reports whether its content may be used.
func (k *key) readIndex(e *schemas.Event, repeat bool) bool {
	j := k.generations()
	if j.Advance(); repeat {
		return j.Allows(model.Shown(e))
	}
	return j.Read(e)
}

// blocks returns the findings that withhold the segment that e read.
func (k *key) blocks(e *schemas.Event) []string {
	if k.store.Settings.IndexOf == "" {
		return nil
	}
	return k.p.segmentsOf(k.store.Settings.IndexOf)(k.Index.StampOf(e).Segment).Withholding(e.Store)
}

// unimplied is the provenance of an index's key as the witnesses see it: its parent is its log.
type unimplied struct{ *provenance.Judge }

// Imply implements witness.Provenance.
func (unimplied) Imply(model.Content, []model.Ref) {}

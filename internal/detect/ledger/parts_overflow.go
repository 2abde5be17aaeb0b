package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// A key with over MaxParts parts is crowded. Its scans give one digest of them
// all, and we do not know every part that its changes may name.

// unknownPrint is what a part of a crowded key had before we heard of it.
const unknownPrint = 1

// listedDigest names the part that holds a scan's digest, which is not a change's.
var listedDigest = model.Fingerprint(schemas.PartsOverflow + " listed")

func overflows(shown []schemas.Part) bool {
	return len(shown) == 1 && shown[0].Name == schemas.PartsOverflow
}

// changed finds the part that a change names.
func (ps *parts) changed(name string) *part {
	ps.Crowded = ps.Crowded || name == schemas.PartsOverflow
	p := ps.find(model.Fingerprint(name))
	if p != nil && p.Seq == 0 && ps.Crowded {
		p.Has, p.Want = unknownPrint, unknownPrint
	}
	return p
}

// listCrowded takes a row's parts if they cannot be compared one by one, and
// reports whether it did. Only two scans with no change between them can differ.
func (j *Judge) listCrowded(o *Observation, listed []schemas.Part) bool {
	ps, over := j.Key.Parts, overflows(listed)
	anew := ps.Listed == 0 || slices.ContainsFunc(ps.List, func(p *part) bool { return p.By == schemas.TypeChange && p.At >= ps.Listed })
	if !over && (!ps.Crowded || !anew) {
		ps.Crowded = false
		return false
	}
	if ps.Crowded = over; anew {
		ps.List = slices.DeleteFunc(ps.List, func(p *part) bool { return p.Due == 0 })
	}
	for _, shown := range listed {
		name, print := model.Fingerprint(shown.Name), model.ContentOf(shown.Hash).Print()
		if over {
			name = listedDigest
		}
		if p := ps.find(name); p != nil && p.Seq == 0 && anew {
			p.Has, p.Want, p.Seq = print, print, j.Key.next()
		} else {
			j.showPart(o, p, print, ps.Listed)
		}
	}
	ps.Listed = o.Began
	return true
}

package view

import (
	"encoding/json"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// flaw is a verdict that makes a content bad whatever its source, even once it
// is replaced. Trusting a source does not release what a flaw also taints.
type flaw struct {
	Ref
	// Written and Corrected are when a corrected content was written, and replaced.
	Written   schemas.Time `json:"written,omitzero"`
	Corrected schemas.Time `json:"corrected,omitzero"`
}

var (
	condemning = []string{model.Divergence.Name, model.Contradicted.Name, model.FrameCompromised.Name, model.IndexTampered.Name}
	pardons    = []string{"accepted", "retracted", "left_group"}
	// heldBefore are the reasons of a divergence whose content was once rightly held, or that an earlier one has judged.
	heldBefore = []string{"replay", "resurrected", "forget_persisted", "undone"}
)

func flawPrefix(store, key string) []byte {
	return Ref{Store: store, Key: key}.id().in(spaceFlaw)[:1+keyIDBytes]
}

func noteFlaw(b *pebble.Batch, v *schemas.Verdict) error {
	f := flaw{}
	switch {
	case slices.Contains(condemning, v.Clears) && slices.Contains(pardons, v.Reason):
		return b.Delete(append(flawPrefix(v.Store, v.Key), v.Finding...), nil)
	case v.Kind == model.Corrected.Name:
		written, _ := v.Evidence.Fields()["written_at"].(string)
		f.Written, _ = schemas.ParseTime(written)
		f.Corrected = v.At
	case !slices.Contains(condemning, v.Kind) || slices.Contains(heldBefore, v.Reason):
		return nil
	}
	if f.Ref = (Ref{v.Store, v.Key, ContentOf(v)}); f.Hash.IsZero() {
		return nil
	}
	value, err := json.Marshal(f)
	if err != nil {
		return err
	}
	// The verdict that opens a finding has its id.
	return b.Set(append(flawPrefix(v.Store, v.Key), v.ID...), value, nil)
}

// ContentOf returns the content that a verdict is about, or a zero hash.
func ContentOf(v *schemas.Verdict) schemas.Hash {
	for _, field := range [...]string{"content", "observed"} {
		if digits, ok := v.Evidence.Fields()[field].(string); ok {
			hash, _ := schemas.ParseHash(digits)
			return hash
		}
	}
	return schemas.Hash{}
}

// findFlaw reports whether a flaw under the prefix matches.
func (r *reader) findFlaw(prefix []byte, match func(flaw) bool) (found bool) {
	r.scan(prefix, func(_, value []byte) bool {
		var f flaw
		r.fail(json.Unmarshal(value, &f))
		found = r.err == nil && match(f)
		return !found
	})
	return found
}

func (w *walk) pushFlawed() {
	w.findFlaw([]byte{spaceFlaw}, func(f flaw) bool { return !w.push(step{id: f.id(), ref: &f.Ref}) })
}

// flawed reports whether n has a flaw that no attested write has made good.
func (r *reader) flawed(n *node, rules *trustRules) bool {
	return r.findFlaw(flawPrefix(n.Store, n.Key), func(f flaw) bool {
		return f.Hash == n.Hash && (f.Corrected == 0 || !slices.ContainsFunc(n.writes, func(w schemas.EntryWrite) bool {
			return w.At > f.Corrected && rules.Attests(provenance.Sighting{Source: w.Source, At: w.At, Vouched: w.Vouched})
		}))
	})
}

// corrects reports whether n is the correction of wrong, which then cannot taint it.
func (r *reader) corrects(n *node, wrong Ref) bool {
	if n.Store != wrong.Store || n.Key != wrong.Key {
		return false
	}
	return r.findFlaw(flawPrefix(n.Store, n.Key), func(f flaw) bool {
		return f.Hash == wrong.Hash && slices.ContainsFunc(n.writes, func(w schemas.EntryWrite) bool {
			return w.Vouched && f.Written <= w.At && w.At <= f.Corrected
		})
	})
}

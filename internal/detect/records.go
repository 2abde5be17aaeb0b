package detect

import (
	"cmp"

	"github.com/memvigil/memvigil/internal/detect/generation"
	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// This file joins the records of a log's key to provenance and the witnesses.

// recordSeq keeps the numbers of records apart from those of the ledger's writes.
const recordSeq = 1 << 62

// logged reports whether the key's entry is its live record, and not the ledger's.
func (k *key) logged() bool { return k.Log != nil && k.Log.Appended }

func (k *key) appendRecord(e *schemas.Event) {
	k.showListed()
	if k.Log == nil {
		k.Log = &generation.Log{}
	}
	r := generation.RecordOf(e)
	if e.Copy {
		k.advanceLog()
		k.Log.Copy(r)
	} else if k.Log.Append(r) {
		k.takeIntent(r)
		k.appended = asWrite(r)
	}
}

// takeIntent gives r the provenance of its intent, if it has one.
func (k *key) takeIntent(r *generation.Record) {
	for _, w := range k.Ledger.Writes {
		if !w.Adopted && !w.Nameless && w.Content == r.Content && w.Seq > k.Log.Intent {
			claim := cmp.Or(w.Meta.Claim, r.Meta.Claim)
			r.Meta, r.At, r.Ledgered, k.Log.Intent = w.Meta, w.At, true, w.Seq
			r.Meta.Claim = claim
			k.ledger.Logged(w)
			return
		}
	}
}

// showListed takes what the log's scan or feed showed for a record, until one is appended.
func (k *key) showListed() {
	if k.logged() {
		return
	}
	w := k.Ledger.Entry()
	if k.Log == nil && w.Content.Present() && (w.Fed || k.Listed != 0) {
		k.Log = &generation.Log{}
		k.Log.Show(w.Content)
	} else if k.Log != nil && w.Fed && w.Content != model.Unnamed {
		k.Log.Show(w.Content)
	}
}

// advanceLog brings the key's records up to the clock, and notes whether the live one has changed.
func (k *key) advanceLog() {
	before := k.Log.Live
	k.alarms.Clock = model.Earliest(k.alarms.Clock, k.Log.Advance(k.p.out.Now, k.p.segmentsOf(k.report.Store)))
	k.turned = k.turned || k.Log.Live != before
}

// asWrite gives a record the form in which provenance and the witnesses take a write.
func asWrite(r *generation.Record) *ledger.Write {
	if r == nil {
		return &ledger.Write{Seq: recordSeq, Content: model.Absent, Adopted: true}
	}
	return &ledger.Write{Seq: recordSeq + r.Seq, Content: r.Content, Meta: r.Meta, At: r.At, EndAt: r.At, Adopted: !r.Ledgered, Fed: true}
}

// traceLog tells provenance of the key's records. None carries the provenance
// of the one before it: a correction that names no source is still a correction.
func (k *key) traceLog() {
	var writes []provenance.Write
	add := func(w *ledger.Write) {
		if w.Content.Present() {
			writes = append(writes, provenance.Write{Content: w.Content, Meta: w.Meta, At: w.At, Vouched: k.vouched(w)})
		}
	}
	for _, w := range k.ledger.Written {
		if !w.Adopted || !k.Log.Held(w.Content) {
			add(w)
		}
	}
	record := k.Log.Current()
	live, w := asWrite(record), k.appended
	if w != nil {
		add(w)
	}
	// A correction does its work when it takes another's place, which may be after it arrived.
	if live.Meta.Corrects && (w == nil || w.Seq != live.Seq) {
		if late := w != nil && w.Content.Present() && w.Seq == recordSeq+record.Target; late {
			writes[len(writes)-1].Meta.Corrects = false
			k.provenance.Update([]model.Content{w.Content}, provenance.Changed, writes, k.p.logged)
			writes = nil
			add(live)
		} else if k.turned {
			add(live)
		}
	}
	k.provenance.Update(present(live.Content), provenance.Forgotten, writes, k.p.logged)
}

func present(c model.Content) []model.Content {
	if c.Present() {
		return []model.Content{c}
	}
	return nil
}

// tellIndexes judges the key again in each index, once its log has news.
func (p *Partition) tellIndexes(k *key) {
	if !k.turned && k.appended == nil {
		return
	}
	for _, index := range k.store.Indexes {
		if state := p.keys.get(rowID(keyRow, index.Store, k.report.Key)); state != nil && state.Index != nil {
			p.visit(index.Store, k.report.Key, nil)
		}
	}
}

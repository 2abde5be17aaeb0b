package detect

import (
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// read judges a read, and then answers it.
func (p *Partition) read(e *schemas.Event) {
	answer := &schemas.Answer{
		Read: e.ID, Store: e.Store, Key: e.Key, Hash: e.Hash, Reader: e.Reader, At: e.At, Ticket: e.Stamp.Ticket, Answer: schemas.Retry,
	}
	content := model.Shown(e)
	// The content is part of the id, so that a reused id cannot get other content served.
	judged, served := model.Fingerprint("judged", e.ID, string(content)), model.Fingerprint("served", e.ID, string(content))
	var repeat, usable bool
	log := p.visitLog(e.Store, e.Key)
	k := p.visit(e.Store, e.Key, func(k *key) {
		usable = k.Reads.Has(served)
		repeat = e.ID != "" && (usable || k.Reads.Has(judged))
		if k.store.Settings.IndexOf != "" {
			usable = k.readIndex(e, repeat) && (usable || !repeat)
		} else if !repeat {
			usable = !k.ledger.Observe(k.store.Ledger.Observed(e))
		}
	})
	usable = usable && k.lets(content) && (log == nil || log.lets(content))
	if answer.Findings = k.Findings.Withholding(); k.indexed() {
		answer.Findings = append(answer.Findings, k.blocks(e)...)
	}
	if len(answer.Findings) > 0 {
		answer.Answer = schemas.Withhold
	} else if usable {
		answer.Answer, judged = schemas.Serve, served
	}
	if !repeat && e.ID != "" {
		k.Reads.Add(judged, p.out.Now, rememberedOften)
	}
	if !repeat && answer.Answer == schemas.Serve {
		k.served(content)
	}
	p.out.Answer(answer)
}

// lets reports whether the witnesses and provenance, short of a finding, let c be used.
func (k *key) lets(c model.Content) bool {
	if k.retry || k.Provenance.AwaitsParents(c) {
		return false
	}
	if k.Provenance.Node(c) != nil || !k.Provenance.HasRows {
		return true
	}
	// Content that the key no longer holds has no finding to withhold it.
	n := k.Past(c)
	return n == nil || !n.Bad()
}

func (k *key) served(c model.Content) {
	if k.indexed() {
		k.Index.Serve(c)
	} else {
		k.Ledger.Served(c)
	}
}

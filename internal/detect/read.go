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
	k := p.visit(e.Store, e.Key, func(k *key) {
		usable = k.Reads.Has(served)
		if repeat = e.ID != "" && (usable || k.Reads.Has(judged)); !repeat {
			usable = !k.ledger.Observe(k.store.Ledger.Observed(e))
		}
	})
	usable = usable && !k.retry && !k.Provenance.AwaitsParents(content)
	if usable && k.Provenance.Node(content) == nil && k.Provenance.HasRows {
		// Content that the key no longer holds has no finding to withhold it.
		n := k.Past(content)
		usable = n == nil || !n.Bad()
	}
	if answer.Findings = k.Findings.Withholding(); len(answer.Findings) > 0 {
		answer.Answer = schemas.Withhold
	} else if usable {
		answer.Answer, judged = schemas.Serve, served
	}
	if !repeat && e.ID != "" {
		k.Reads.Add(judged, p.out.Now, rememberedOften)
	}
	if !repeat && answer.Answer == schemas.Serve {
		k.Ledger.Served(content)
	}
	p.out.Answer(answer)
}

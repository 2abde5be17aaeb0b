package detect

import (
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// read judges a read, and then answers it.
func (p *Partition) read(e *schemas.Event) {
	answer := &schemas.Answer{Read: e.ID, Store: e.Store, Key: e.Key, Ticket: e.Stamp.Ticket, Answer: schemas.Retry}
	content := model.Shown(e)
	// The content is part of the id, so that a reused id cannot get other content served.
	judged, served := model.Fingerprint("judged", e.ID, string(content)), model.Fingerprint("served", e.ID, string(content))
	var state *keyState
	var repeat, usable bool
	p.visit(e.Store, e.Key, func(k *key) {
		state, usable = k.keyState, k.Reads.Has(served)
		if repeat = e.ID != "" && (usable || k.Reads.Has(judged)); !repeat {
			usable = !k.ledger.Observe(k.store.Ledger.Observed(e))
		}
	})
	if answer.Findings = state.Findings.Withholding(); len(answer.Findings) > 0 {
		answer.Answer = schemas.Withhold
	} else if usable {
		answer.Answer, judged = schemas.Serve, served
	}
	if !repeat && e.ID != "" {
		state.Reads.Add(judged, p.out.Now, rememberedOften)
	}
	if !repeat && answer.Answer == schemas.Serve {
		state.Ledger.Served(content)
	}
	p.out.Answer(answer)
}

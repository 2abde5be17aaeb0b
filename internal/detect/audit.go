package detect

import (
	"slices"
	"strconv"

	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// An audit waits for the store's feed. Then each partition goes over its own
// keys and sends its part to the first, which gives the verdict.

// maxAudits limits the audits of a store that wait for its feed. Past it the oldest is judged as blind.
const maxAudits = 16

func (p *Partition) takeBaseline(e *schemas.Event, s *storeState) {
	baseline := s.Provenance.Take(e, &p.shared.Trust, s.Ledger.ScansEnded)
	p.baselines.put(rowID(baselineRow, e.Store, e.Baseline), &baseline)
}

func (p *Partition) askAudit(e *schemas.Event, s *storeState) {
	s.Audits = append(s.Audits, &provenance.Audit{
		ID: e.Stamp.Seq, Event: e.ID, Name: e.Baseline, Root: e.Root, At: e.At, Baseline: p.baselines.get(rowID(baselineRow, e.Store, e.Baseline)),
		Deadline: p.out.Now.Add(s.Settings.WriteTimeout), Overdue: s.Findings.Has(model.Blind, ledger.AuditOverdue),
	})
}

// beginAudits begins those that have waited enough, and returns when the next has, or zero.
func (p *Partition) beginAudits(store string, s *storeState) (next schemas.Time) {
	extra := len(s.Audits) - maxAudits
	s.Audits = slices.DeleteFunc(s.Audits, func(a *provenance.Audit) bool {
		behind, until := s.Ledger.Heartbeat != 0 && s.Ledger.Heartbeat < a.At, a.Undecided
		if behind {
			until = max(until, a.Deadline)
		}
		if extra--; until > p.out.Now && extra < 0 {
			next = model.Earliest(next, until)
			return false
		}
		a.Restart(p.out.Now)
		a.Blind = behind || until > p.out.Now || s.Findings.Has(model.Blind, ledger.Gap) || s.Findings.Has(model.Blind, ledger.FeedSilent)
		p.enqueue(&job{Kind: auditJob, Ref: model.Ref{Store: store}, Audit: a})
		return true
	})
	return next
}

func (p *Partition) auditPasses(store string, a *provenance.Audit) []pass {
	return []pass{
		{prefix: rowID(keyRow, store, ""), each: func(id string) {
			k := p.keys.get(id)
			a.SeeKey(&k.Provenance, k.Findings, k.Ledger.Unsettled(), p.classifier())
			a.Undecided = max(a.Undecided, k.Ledger.DecidedBy(a.Begun))
		}},
		{prefix: rowID(nodeRow, store, ""), each: func(id string) { a.SeeNode(p.nodes.get(id)) }},
		{prefix: rowID(sourceRow, store, ""), each: func(id string) {
			_, source := splitID(id)
			a.SeeSource(source, p.classifier())
		}},
	}
}

func (p *Partition) finishAudit(store string, a *provenance.Audit) {
	s := p.editStore(store)
	if a.Undecided != 0 && !a.Blind {
		// Something that the store showed may yet be a divergence.
		s.Audits = append(s.Audits, a)
		p.wakeStore(store)
		return
	}
	a.End(&s.Provenance, s.Ledger.ScansEnded)
	p.send(schemas.Feedback{Partition: 0}, message{Store: store, Part: a})
}

func (p *Partition) mergeAudit(store string, part *provenance.Audit) {
	id := rowID(auditRow, store, strconv.FormatInt(part.ID, 10))
	whole, _ := p.audits.edit(id)
	if whole.Merge(part); whole.Parts < p.count {
		return
	}
	p.audits.put(id, nil)
	whole.Conclude(p.storeReport(store, p.store(store)))
	for n := 0; whole.Window != nil && n < p.count; n++ {
		p.send(schemas.Feedback{Partition: int32(n)}, message{Store: store, Window: whole.Window})
	}
}

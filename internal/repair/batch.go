package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// batch is some items of one store, taken through a repair together.
type batch struct {
	*term
	store   *store
	policy  incident.Policy
	preview bool
	jobs    []*job
	// resumed are those whose change an earlier attempt turns out to have made.
	resumed []*job
	// unasked counts its changes that no person asked for.
	unasked int
}

// run fails only when the book or the log does. An item that gets no step stays in its lane.
func (b *batch) run(ctx context.Context, items []*incident.Item) error {
	seen := map[incident.Target]bool{}
	for _, item := range items {
		if !seen[item.Target] {
			seen[item.Target] = true
			b.admit(ctx, item)
		}
	}
	if err := b.decide(ctx); err != nil {
		return err
	}
	if b.preview {
		b.describe()
	} else if err := b.carryOut(ctx); err != nil {
		return err
	}
	return b.record(ctx, b.where(func(j *job) bool { return j.step != nil }))
}

func (b *batch) where(match func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(b.jobs), func(j *job) bool { return !match(j) })
}

func (b *batch) record(ctx context.Context, jobs []*job) error {
	if err := ctx.Err(); err != nil || len(jobs) == 0 {
		return err
	}
	steps := make([]incident.Step, len(jobs))
	for i, j := range jobs {
		if steps[i] = *j.step; !b.preview {
			b.steps.WithLabelValues(j.step.Op, j.step.Outcome).Inc()
		}
	}
	return b.journal(ctx, incident.Record{Steps: steps})
}

// admit settles what can be settled without looking at the store.
func (b *batch) admit(ctx context.Context, item *incident.Item) {
	j := &job{Item: item, asked: item.Order != nil || b.preview}
	if b.jobs = append(b.jobs, j); b.preview {
		j.Order, j.Work.Begun, j.Work.Acts, j.Work.Tries = nil, nil, 0, 0
		return
	}
	looksOnly := j.Plan == incident.OpReread || j.Plan == incident.OpScan
	if j.asked || looksOnly || j.Work.Begun != nil || !j.Open() {
		return
	}
	j.moving = b.store.mover != nil && b.policy.Mode != schemas.ModeObserve && !j.Aside && j.Has(movable) &&
		(j.Work.Lane == incident.LaneNew || (j.Last != nil && j.Last.Op == incident.OpSetAside))
	ripe := b.policy.Mode == schemas.ModeRepair && j.Work.Found.Add(b.policy.Delay) <= now()
	switch {
	case !j.moving && !ripe:
		j.shelve()
	case j.Plan != incident.OpReindex:
		b.checkShare(ctx, j)
	}
}

// checkShare stops automatic work on an incident so large that it may be a mistake of ours, or the operator's own change.
func (b *batch) checkShare(ctx context.Context, j *job) {
	whole, err := b.book.Incident(j.Incident)
	if err != nil || whole == nil {
		j.wait("its incident cannot be read", time.Second)
		return
	}
	keys := whole.Stores[j.Store]
	if keys <= shareFloor || b.store.maxShare >= 1 {
		return
	}
	switch size, err := b.store.size(ctx, j.Incident); {
	case hopeless(err):
		j.end(j.Plan, incident.Asked, fmt.Sprintf("the incident has over %d keys of the store, and %v", shareFloor, err))
	case err != nil:
		j.retry(err.Error())
	case float64(keys) > b.store.maxShare*float64(size):
		j.end(j.Plan, incident.Asked, fmt.Sprintf("the incident has %d keys of a store of %d, past its max_share of %g", keys, size, b.store.maxShare))
	}
}

func movable(f incident.Finding) bool {
	return !f.Content.IsZero() && slices.Contains([]string{
		model.Divergence.Name, model.ForgetFailed.Name, model.UntrustedSource.Name, model.Tainted.Name,
		model.Contradicted.Name, model.FrameCompromised.Name,
	}, f.Kind)
}

// describe turns what was decided into previews.
func (b *batch) describe() {
	for _, j := range b.jobs {
		if d := j.deed; d != nil && j.step == nil {
			if b.weighUndo(j); d.Final != "" && d.does != ledgerOnly {
				d.reason += "; it could not be undone: " + d.Final
			}
			j.end(d.Op, incident.Done, d.reason)
		}
		if j.step != nil {
			j.step.Preview = true
		}
	}
}

package pgstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// errDependents marks a refusal that a plain write gets past by leaving the dependent rows alone.
var errDependents = errors.New("cannot put the dependent rows back")

func ofDependents(err error) error {
	if state := stateOf(err); !refused(err) || state == stateNoPrivilege || errors.Is(err, ErrLocked) {
		return err
	}
	return refuseAs(stateOf(err), "%w: %w", errDependents, err)
}

// align brings the dependents of rows that were just written in line with them.
func (se *session) align(ctx context.Context, targets []*target) error {
	hasTables := len(se.dependents()) > 0 || se.blind != nil
	if hasTables {
		// Triggers may have moved the rows, and made dependents of their own.
		if err := se.find(ctx, targets); err != nil {
			return err
		}
		if len(those(targets, inTable)) < len(targets) {
			return errRewritten
		}
		if err := se.gather(ctx, targets); err != nil {
			return err
		}
	}
	var (
		statements []statement
		inserted   = map[string]bool{}
	)
	for _, t := range targets {
		want, err := se.wanted(t, hasTables)
		if err != nil {
			return ofDependents(err)
		}
		steps, changes, err := steps(t.dependents, want, inserted)
		if err != nil {
			return ofDependents(err)
		}
		if statements = append(statements, steps...); changes {
			t.plan.want = append([]*row{}, want...)
		}
	}
	if len(statements) > 0 {
		if err := apart(targets); err != nil {
			return err
		}
	}
	return ofDependents(se.change(ctx, statements...))
}

// wanted are the dependent rows that t is to end with. It sets Stale.
func (se *session) wanted(t *target, hasTables bool) (want []*row, err error) {
	p := &t.plan
	have, err := se.had(t)
	if err != nil {
		return nil, err
	}
	se.markVectors(have)
	var covered []*relation
	switch {
	case t.unknown != nil && (t.Exact && p.given.Known || len(have) > 0):
		return nil, t.unknown
	case t.unknown != nil || p.leave:
		want, t.result.Stale = have, true
	case !p.given.Known:
		want, t.result.Stale = have, len(have) > 0 || hasTables && !p.inPlace && t.aside == nil
	default:
		if want, covered, err = p.given.rows(se.shape); err != nil {
			return nil, err
		}
		want, t.result.Stale = merge(have, want, covered, t.Exact)
	}
	t.result.Stale = t.result.Stale || p.staleVectors
	if t.aside != nil {
		// The table has only what triggers have just made.
		want, _ = merge(t.dependents, want, covered, t.Exact && p.given.Known)
	}
	return want, nil
}

// had are the marked dependents of the content that is replaced.
func (se *session) had(t *target) (have []*row, err error) {
	if t.plan.inPlace {
		markRows(t.dependents, t.plan.badAge)
		return t.dependents, nil
	}
	for _, r := range t.dependents {
		r.mark = fresh
	}
	if t.aside == nil {
		return t.dependents, nil
	}
	have, _, err = t.aside.rows(se.shape)
	return have, err
}

// steps turn the rows had into those wanted. inserted are the rows that
// another target of the transaction puts back, and that this one may share.
func steps(have, want []*row, inserted map[string]bool) (statements []statement, changes bool, err error) {
	found, spare := pair(have, want)
	doomed := map[*row]bool{}
	for _, h := range spare {
		doomed[h] = true
	}
	for _, h := range have {
		doomed[h] = doomed[h] || slices.ContainsFunc(h.parents, func(parent *row) bool { return doomed[parent] })
	}
	add := func(table *relation, st statement) {
		statements, changes, err = append(statements, st), true, cmp.Or(err, table.allows(everything...))
	}
	for _, h := range slices.Backward(have) {
		if doomed[h] {
			err = cmp.Or(err, h.blocked)
			add(h.table, deleteRow(h))
		}
	}
	for _, w := range want {
		if h := found[w]; h != nil && !doomed[h] {
			if set := differences(h, w); len(set) > 0 {
				add(h.table, updateRow(h.table, set, atPlace, h.at()))
			}
		} else if id := w.identity(w.table.primary); w.table.primary == nil || !inserted[id] {
			inserted[id] = true
			add(w.table, insertRow(w.table, w.values))
		} else {
			changes = true
		}
	}
	return statements, changes, err
}

// confirmAligned checks that what was put back is there, and belongs to its row and not to another.
func (se *session) confirmAligned(ctx context.Context, targets []*target) error {
	if err := se.gather(ctx, targets); err != nil {
		return err
	}
	for _, t := range targets {
		found, spare := pair(t.dependents, t.plan.want)
		if t.unknown != nil || len(found) < len(t.plan.want) {
			return ofDependents(cmp.Or(t.unknown, refusef("one does not refer to this row, or a trigger drops it")))
		}
		for w, h := range found {
			t.result.Stale = t.result.Stale || len(differences(h, w)) > 0
		}
		t.result.Stale = t.result.Stale || slices.ContainsFunc(spare, func(r *row) bool { return t.Exact || r.age != 0 })
	}
	return nil
}

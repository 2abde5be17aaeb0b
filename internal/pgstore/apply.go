package pgstore

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/connector"
)

const (
	// maxLockWaits is how many keys of one call wait the whole lockTimeout. The others hardly wait.
	maxLockWaits = 4
	// maxPasses limits how often a call returns to keys that another of its keys was in the way of.
	maxPasses = 4
)

// operation changes targets that are locked and meet their conditions. It may
// refuse one before it changes anything for it. An error undoes them all.
type operation func(se *session, ctx context.Context, targets []*target) error

// call is one Write, Delete, SetAside or PutBack.
type call struct {
	*session
	operation operation
	changes   []connector.Change
	results   []connector.Result
	lockWaits int
	// committed is set once the call can no longer be refused as a whole.
	committed bool
}

// wholeCall marks an error that is no one key's fault.
type wholeCall struct{ error }

func (s *Store) apply(ctx context.Context, changes []connector.Change, op operation) ([]connector.Result, error) {
	if err := checkBatch(len(changes)); err != nil || len(changes) == 0 {
		return nil, err
	}
	c := &call{operation: op, changes: changes, results: make([]connector.Result, len(changes))}
	pending := make([]int, len(changes))
	for i := range pending {
		pending[i] = i
	}
	// Every connector locks in this order.
	slices.SortStableFunc(pending, func(a, b int) int { return strings.Compare(changes[a].Key, changes[b].Key) })
	err := s.connected(ctx, func(se *session) error {
		c.session = se
		for range maxPasses {
			if err := c.pass(ctx, pending); err != nil || !slices.ContainsFunc(pending, func(i int) bool { return c.results[i].Applied }) {
				return err
			}
			if pending = slices.DeleteFunc(pending, func(i int) bool { return stateOf(c.results[i].Err) != stateForeignKey }); len(pending) == 0 {
				break
			}
		}
		return nil
	})
	if whole, ok := errors.AsType[wholeCall](err); ok {
		err = whole.error
	}
	if err != nil {
		return nil, err
	}
	return c.results, nil
}

// pass tries the changes in one transaction, and if any is refused there, one by one.
func (c *call) pass(ctx context.Context, pending []int) error {
	distinct := slices.CompactFunc(slices.Clone(pending), func(a, b int) bool { return c.changes[a].Key == c.changes[b].Key })
	if len(pending) > 1 && len(distinct) == len(pending) {
		if err := c.attempt(ctx, pending, false); !refused(err) {
			return err
		}
	}
	for _, i := range pending {
		err := c.attempt(ctx, []int{i}, false)
		if errors.Is(err, errNotInserted) || stateOf(err) == stateDeadlock {
			err = c.attempt(ctx, []int{i}, false) // which sees the row that won
		}
		if errors.Is(err, errDependents) && !c.changes[i].Exact {
			err = c.attempt(ctx, []int{i}, true)
		}
		if refused(err) {
			c.results[i] = connector.Result{Err: err}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// attempt is one transaction. With leave, a plain write leaves the dependent rows as they are.
func (c *call) attempt(ctx context.Context, some []int, leave bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer c.rollBack()
	targets := make([]*target, len(some))
	for n, i := range some {
		targets[n] = &target{Change: c.changes[i], plan: plan{leave: leave}}
	}
	if err := c.open(ctx, targets); refused(err) && !c.committed {
		return wholeCall{err}
	} else if err != nil {
		return err
	}
	err := c.look(ctx, targets)
	if err == nil {
		err = c.operation(c.session, ctx, those(targets, c.meets))
	}
	if err == nil {
		err = c.run(ctx, statement{sql: "COMMIT"})
	}
	if stateOf(err) == stateLocked {
		c.lockWaits++
	}
	if err != nil {
		return err
	}
	for n, i := range some {
		c.results[i], c.committed = targets[n].result, true
	}
	return nil
}

func (c *call) open(ctx context.Context, targets []*target) error {
	if err := c.begin(ctx, true, targets); err != nil {
		return err
	}
	// Locking a row takes UPDATE.
	if c.main.allows("UPDATE") != nil {
		return c.main.allows(everything...)
	}
	if c.side != nil {
		if err := c.sideAllows(everything...); err != nil {
			return err
		}
	}
	if c.lockWaits < maxLockWaits {
		return nil
	}
	return c.run(ctx, statement{sql: "SET LOCAL lock_timeout = '10ms'"})
}

// meets reports whether the change's condition holds.
func (sh *shape) meets(t *target) bool {
	if t.held() == nil {
		return t.If.IsZero()
	}
	now := sh.summary(t.held())
	return now.Hash == t.If && (t.IfVersion == nil || sh.cfg.Version == "" || now.Version != nil && *now.Version == *t.IfVersion)
}

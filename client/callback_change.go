package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/schemas"
)

var (
	errLossy   = &failure{http.StatusUnprocessableEntity, "the callback's Go type cannot hold the value exactly"}
	errInDoubt = &failure{http.StatusInternalServerError, "an earlier attempt at a change failed, and may have been made"}
)

// changeKeys goes on after a failure, so that one bad key holds up no other.
func (s serving[V]) changeKeys(ctx context.Context) (reply wire.Reply, failed error) {
	for _, c := range s.request.Changes {
		if err := ctx.Err(); err != nil {
			return reply, err
		}
		result, err := s.once(ctx, c)
		result.ID = c.ID
		reply.Results, failed = append(reply.Results, result), cmp.Or(failed, err)
	}
	return reply, failed
}

// once gives every delivery of a change the first one's outcome. The lock
// makes a retry wait for an attempt that is still running.
func (s serving[V]) once(ctx context.Context, c wire.Change) (wire.Result, error) {
	unlock, err := s.handler.locks.lock(ctx, s.request.Store+"\x00"+c.Key)
	if err != nil {
		return wire.Result{}, err
	}
	defer unlock()
	name, outcomes := nameOf(s.request, c), &s.handler.outcomes
	result, begun := outcomes.get(name, time.Now())
	if result.Outcome != "" {
		return result, nil
	}
	result, err = s.change(ctx, c, begun, func() { outcomes.set(name, wire.Result{}, time.Now()) })
	if declined(err) {
		result, err = wire.Result{Outcome: wire.Refused, Error: err.Error()}, nil
	}
	switch {
	case err != nil:
		return result, err
	case begun && result.Outcome != wire.Applied:
		return result, errInDoubt
	}
	outcomes.set(name, result, time.Now())
	return result, nil
}

// change calls begin just before it touches the store. begun says that an earlier delivery did.
func (s serving[V]) change(ctx context.Context, c wire.Change, begun bool, begin func()) (wire.Result, error) {
	next, hash, err := s.nextOf(c)
	if err != nil {
		return wire.Result{}, err
	}
	if s.Lock != nil {
		var unlock func()
		if err := s.run("Lock", func() (err error) { unlock, err = s.Lock(ctx, c.Key); return err }); err != nil {
			return wire.Result{}, err
		}
		defer func() { _ = s.run("unlock", func() error { unlock(); return nil }) }()
	}
	found, old, err := s.look(ctx, c.Key)
	holds := found.Hash == c.If && (c.IfVersion == nil || found.Version == nil || *c.IfVersion == *found.Version)
	switch {
	case err != nil || ctx.Err() != nil:
		return wire.Result{}, cmp.Or(err, ctx.Err())
	case !holds && begun && found.Hash == hash, holds && old == nil && next == nil:
		return wire.Result{Outcome: wire.Applied, Version: found.Version}, nil
	case !holds:
		return wire.Result{Outcome: wire.Conflict}, nil
	}
	begin()
	return s.replace(ctx, c.Key, old, next)
}

// nextOf refuses a value that V would alter, as a float64 does a long number.
func (s serving[V]) nextOf(c wire.Change) (next *Record[V], hash schemas.Hash, err error) {
	if s.request.Type == wire.Delete {
		return nil, hash, nil
	}
	next = &Record[V]{Rest: c.Rest}
	if c.ExpiresAt != 0 {
		next.ExpiresAt = c.ExpiresAt.Time()
	}
	err = s.run("decoding of the value", func() error {
		decoder := json.NewDecoder(bytes.NewReader(c.Value))
		if decoder.UseNumber(); decoder.Decode(&next.Value) == nil {
			_, hash = encodeValue(next.Value)
		}
		return nil
	})
	if want, invalid := schemas.HashJSON(c.Value); err == nil && (invalid != nil || hash != want) {
		err = errLossy
	}
	return next, hash, err
}

func (s serving[V]) replace(ctx context.Context, key string, old, next *Record[V]) (result wire.Result, err error) {
	result.Outcome = wire.Applied
	switch {
	case s.Swap != nil:
		err = s.run("Swap", func() (err error) {
			if result.Version, err = s.Swap(ctx, key, old, next); errors.Is(err, ErrConflict) {
				result, err = wire.Result{Outcome: wire.Conflict}, nil
			}
			return err
		})
	case next == nil:
		err = s.run("Delete", func() error { return unless(ErrNotFound, s.Delete(ctx, key)) })
	default:
		err = s.run("Put", func() (err error) { result.Version, err = s.Put(ctx, key, next.Value); return err })
	}
	return result, err
}

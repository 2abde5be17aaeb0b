package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/schemas"
)

var errNoJSON = &failure{http.StatusUnprocessableEntity, "the value has no JSON form that can be hashed"}

func (c Callback[V]) check() error {
	if !c.reads() && (c.Put != nil || c.Delete != nil || c.Swap != nil || c.Scan != nil) {
		return errors.New("it needs Get or Read beside Put, Delete, Swap or Scan")
	}
	return nil
}

func (c Callback[V]) reads() bool { return c.Get != nil || c.Read != nil }

// serving is one request to one store.
type serving[V any] struct {
	Callback[V]
	handler *CallbackHandler
	request *wire.Request
}

func (c Callback[V]) serve(ctx context.Context, h *CallbackHandler, request *wire.Request) (wire.Reply, error) {
	s := serving[V]{c, h, request}
	switch op := request.Type; {
	case op == wire.Read && c.reads():
		return s.readKeys(ctx)
	case op == wire.Write && (c.Swap != nil || c.Put != nil), op == wire.Delete && (c.Swap != nil || c.Delete != nil):
		return s.changeKeys(ctx)
	case op == wire.Scan && c.Scan != nil:
		return s.scan(ctx)
	case op == wire.Reindex && len(request.Keys) > 0 && c.Reindex != nil:
		return s.reindex(ctx)
	case op == wire.Reindex && request.Segment != "" && c.ReindexSegment != nil:
		return wire.Reply{Done: true}, s.run("ReindexSegment", func() error { return c.ReindexSegment(ctx, request.Segment) })
	case op == wire.Derive && c.Derive != nil:
		return s.derive(ctx)
	}
	return wire.Reply{}, errNotOffered
}

func (s serving[V]) run(name string, fn func() error) error {
	return s.handler.run(s.request.Store, name, fn)
}

// look returns no record for an absent key.
func (s serving[V]) look(ctx context.Context, key string) (item wire.Item, held *Record[V], err error) {
	item = wire.Item{Key: key, Absent: true}
	err = s.run("read", func() (err error) {
		var r Record[V]
		if s.Read != nil {
			r, err = s.Read(ctx, key)
		} else {
			r.Value, r.Version, err = s.Get(ctx, key)
		}
		if err != nil {
			return unless(ErrNotFound, err)
		}
		held, item = &r, wire.Item{Key: key, Version: r.Version, Rest: r.Rest, Segment: r.Segment, Gen: r.Gen, Offset: r.Offset}
		if !r.ExpiresAt.IsZero() {
			item.ExpiresAt = schemas.TimeOf(r.ExpiresAt)
		}
		item.Value, item.Hash = encodeValue(r.Value)
		return nil
	})
	if err == nil && held != nil && item.Hash.IsZero() {
		err = errNoJSON
	}
	return item, held, err
}

// encodeValue returns a zero hash for a value that has none.
func encodeValue(value any) ([]byte, schemas.Hash) {
	text, err := wire.Marshal(value)
	if err != nil {
		return nil, schemas.Hash{}
	}
	hash, _ := schemas.HashJSON(text)
	return text, hash
}

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// item does not let one key that cannot be read fail the others.
func (s serving[V]) item(ctx context.Context, key string) (wire.Item, error) {
	item, _, err := s.look(ctx, key)
	if declined(err) {
		return wire.Item{Key: key, Error: err.Error()}, nil
	}
	return item, errors.Join(err, ctx.Err())
}

func (s serving[V]) readKeys(ctx context.Context) (reply wire.Reply, err error) {
	size := 0
	for _, key := range s.request.Keys {
		item, err := s.item(ctx, key)
		if err != nil {
			return reply, err
		}
		if size += len(item.Value) + len(item.Rest); size > wire.MaxBodyBytes {
			return reply, errTooLarge
		}
		item.Hash = schemas.Hash{}
		reply.Items = append(reply.Items, item)
	}
	return reply, nil
}

func (s serving[V]) scan(ctx context.Context) (reply wire.Reply, err error) {
	limit := min(max(s.request.Limit, 1), wire.MaxBatch)
	var keys []string
	err = s.run("Scan", func() (err error) { keys, err = s.Scan(ctx, s.request.Prefix, s.request.Cursor, limit); return err })
	if err != nil {
		return reply, err
	}
	for _, key := range keys[:min(len(keys), limit)] {
		if reply.Cursor = key; !strings.HasPrefix(key, s.request.Prefix) {
			continue
		}
		item, err := s.item(ctx, key)
		if err != nil {
			return reply, err
		}
		if item.Value, item.Rest = nil, nil; !item.Absent {
			reply.Items = append(reply.Items, item)
		}
	}
	reply.Done = len(keys) == 0
	return reply, nil
}

func (s serving[V]) reindex(ctx context.Context) (wire.Reply, error) {
	for i, key := range s.request.Keys {
		err := s.run(fmt.Sprintf("Reindex of key %d", i+1), func() error { return s.Reindex(ctx, key) })
		if err := errors.Join(err, ctx.Err()); err != nil {
			return wire.Reply{}, err
		}
	}
	return wire.Reply{Done: true}, nil
}

func (s serving[V]) derive(ctx context.Context) (reply wire.Reply, err error) {
	var parents []Ancestor
	for _, p := range s.request.Parents {
		parents = append(parents, Ancestor{p.Store, p.Key, p.Value})
	}
	err = s.run("Derive", func() error {
		made, err := s.Derive(ctx, s.request.Key, parents)
		if reply = (wire.Reply{Key: s.request.Key, None: made.None}); err != nil || made.None {
			return err
		}
		reply.Claim, reply.Source = made.Claim, made.Source
		reply.Value, err = wire.Marshal(made.Value)
		return because(ErrDeclined, err)
	})
	return reply, err
}

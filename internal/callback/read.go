package callback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/schemas"
)

// JSON would turn such a key into another.
var errKey = refused("the key is not UTF-8")

// Read returns what the store holds under each key.
func (s *Store) Read(ctx context.Context, keys []string) ([]connector.Item, error) {
	items := make([]connector.Item, len(keys))
	var asked []*connector.Item
	for i, key := range keys {
		if items[i].Key = key; utf8.ValidString(key) {
			asked = append(asked, &items[i])
		} else {
			items[i].Err = errKey
		}
	}
	for batch := range slices.Chunk(asked, wire.MaxBatch) {
		if err := s.read(ctx, batch); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// read halves a batch until its values fit in a reply.
func (s *Store) read(ctx context.Context, batch []*connector.Item) error {
	request := wire.Request{Type: wire.Read}
	for _, item := range batch {
		request.Keys = append(request.Keys, item.Key)
	}
	reply, _, err := s.send(ctx, request)
	switch {
	case errors.Is(err, errTooLarge) && len(batch) == 1:
		batch[0].Err = err
		return nil
	case errors.Is(err, errTooLarge):
		if err := s.read(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return s.read(ctx, batch[len(batch)/2:])
	case err != nil:
		return err
	case !slices.EqualFunc(reply.Items, request.Keys, func(item wire.Item, key string) bool { return item.Key == key }):
		return broken("a read needs one item for each key, in the order asked")
	}
	for i, item := range reply.Items {
		item.Hash = schemas.Hash{} // A read needs the value itself.
		*batch[i] = s.itemOf(item)
	}
	return nil
}

func (s *Store) itemOf(from wire.Item) connector.Item {
	item := connector.Item{Key: from.Key, Hash: from.Hash, Value: from.Value, Version: from.Version,
		ExpiresAt: from.ExpiresAt, Rest: from.Rest, Segment: from.Segment, Gen: from.Gen, Offset: from.Offset}
	var err error
	switch {
	case from.Error != "":
		err = refused("the handler cannot read the key: " + safe(from.Error))
	case from.Absent == (from.Value != nil || !from.Hash.IsZero()):
		err = broken("an item needs either value or absent")
	case from.Absent:
		return connector.Item{Key: from.Key}
	case from.Value != nil:
		item.Hash, err = hashOf(from.Value)
	}
	if err == nil {
		err = valid(schemas.Event{Type: schemas.TypeRead, Store: s.name, Key: item.Key, Hash: item.Hash,
			Version: item.Version, Segment: item.Segment, Gen: item.Gen, Offset: item.Offset})
	}
	if err != nil {
		return connector.Item{Key: from.Key, Err: err}
	}
	return item
}

// valid checks the event that a reply will become.
func valid(e schemas.Event) error {
	if err := e.Validate(); err != nil {
		return broken(safe(err.Error()))
	}
	return nil
}

func hashOf(value json.RawMessage) (schemas.Hash, error) {
	if len(value) > wire.MaxValueBytes {
		return schemas.Hash{}, refused(fmt.Sprintf("the value has %d bytes, and the limit is %d", len(value), wire.MaxValueBytes))
	}
	hash, err := schemas.HashJSON(value)
	if err != nil {
		return schemas.Hash{}, refused("the value is not JSON that can be hashed")
	}
	return hash, nil
}

// Scan lists the keys that have the prefix, in the handler's order.
func (s *Store) Scan(ctx context.Context, prefix string, page func([]connector.Item) error) error {
	if !utf8.ValidString(prefix) {
		return errKey
	}
	request := wire.Request{Type: wire.Scan, Prefix: prefix, Limit: wire.MaxBatch}
	// A cursor kept at every power of two finds a loop of any length.
	for pages, kept := 1, ""; ; pages++ {
		reply, _, err := s.send(ctx, request)
		if errors.Is(err, errTooLarge) && request.Limit > 1 {
			request.Limit /= 2
			continue
		} else if err != nil {
			return err
		}
		if !reply.Done && slices.Contains([]string{"", request.Cursor, kept}, reply.Cursor) {
			return broken("a scan needs done, or a cursor that it has not given before")
		}
		if err := s.handOver(request, reply.Items, page); err != nil || reply.Done {
			return err
		}
		if request.Cursor = reply.Cursor; pages&(pages-1) == 0 {
			kept = reply.Cursor
		}
	}
}

func (s *Store) handOver(request wire.Request, listed []wire.Item, page func([]connector.Item) error) error {
	if len(listed) > request.Limit {
		return broken("a scan's page has more items than its limit")
	}
	var items []connector.Item
	for _, from := range listed {
		if from.Key == "" || !strings.HasPrefix(from.Key, request.Prefix) {
			return broken("a scan lists a key without the prefix")
		}
		if item := s.itemOf(from); item.Err != nil || !item.Hash.IsZero() {
			item.Value, item.Rest = nil, nil
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil
	}
	return page(items)
}

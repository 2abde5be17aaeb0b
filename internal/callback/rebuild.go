package callback

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/schemas"
)

// Reindex returns once the keys, or else the segment, have been rebuilt.
func (s *Store) Reindex(ctx context.Context, r connector.Reindex) error {
	request := wire.Request{Type: wire.Reindex, ID: r.ID, Keys: r.Keys}
	switch {
	case len(r.Keys) > wire.MaxBatch:
		return refused(fmt.Sprintf("a reindex has %d keys, and the limit is %d", len(r.Keys), wire.MaxBatch))
	case slices.ContainsFunc(r.Keys, func(key string) bool { return !utf8.ValidString(key) }):
		return errKey
	case len(r.Keys) == 0 && r.Segment == "":
		return nil
	case len(r.Keys) == 0:
		request.Segment = r.Segment
	}
	// Doubt does not matter here: a partial reindex does no harm, and is not ledgered.
	reply, _, err := s.send(ctx, request)
	if err == nil && !reply.Done {
		return broken("a reindex needs done")
	}
	return err
}

// Derive asks for a key's value, made from the parents alone.
func (s *Store) Derive(ctx context.Context, d connector.Derivation) (connector.Derived, error) {
	request := wire.Request{Type: wire.Derive, ID: d.ID, Key: d.Key, Parents: []wire.Parent{}}
	for _, p := range d.Parents {
		request.Parents = append(request.Parents, wire.Parent(p))
	}
	reply, _, err := s.send(ctx, request)
	switch {
	case err != nil:
		return connector.Derived{}, err
	case reply.Key != d.Key:
		return connector.Derived{}, broken("a derivation needs the key that was asked for")
	case reply.None == (reply.Value != nil):
		return connector.Derived{}, broken("a derivation needs either value or none")
	case reply.None:
		return connector.Derived{}, nil
	}
	return s.derivedOf(reply)
}

func (s *Store) derivedOf(reply *wire.Reply) (connector.Derived, error) {
	hash, err := hashOf(reply.Value)
	if err == nil {
		err = valid(schemas.Event{Type: schemas.TypeIntent, Store: s.name, Key: reply.Key, WriteID: "derived",
			Op: schemas.OpWrite, Hash: hash, Source: reply.Source})
	}
	if err != nil {
		return connector.Derived{}, err
	}
	derived := connector.Derived{Value: reply.Value, Source: reply.Source}
	if reply.Claim != "" {
		fact, _ := json.Marshal(reply.Claim) // Every string has a JSON form.
		derived.Claim, err = schemas.HashJSON(fact)
	}
	return derived, err
}

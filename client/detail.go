package client

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// Hash returns the content hash of value's JSON form. Pass a json.RawMessage
// for what is JSON text already.
func Hash(value any) (schemas.Hash, error) {
	_, hash, err := content(value)
	return hash, err
}

func content(value any) (text json.RawMessage, hash schemas.Hash, err error) {
	if text, err = json.Marshal(value); err != nil {
		return nil, hash, fmt.Errorf("the value has no JSON form: %w", err)
	}
	hash, err = schemas.HashJSON(text)
	return text, hash, err
}

// Detail says more about a call. Given to Wrap, it holds for every call that
// does not give it again. A call ignores details that do not concern it.
type Detail func(*details)

// details are drafts of the events that a call may send.
type details struct {
	put, forget, read schemas.Event
	sendValue         bool
}

// Source names where a put's content came from, such as "tool:web/example.org".
func Source(sources ...string) Detail {
	sources = slices.Clone(sources)
	return func(d *details) { d.put.Source = sources }
}

// DerivedFrom names what a put's content was made from. Give each parent's
// Hash when it is known.
func DerivedFrom(parents ...schemas.Parent) Detail {
	parents = slices.Clone(parents)
	return func(d *details) { d.put.DerivedFrom = parents }
}

// Claim states the fact that a put's content asserts. Only its hash is sent.
func Claim(fact string) Detail {
	hash, _ := Hash(fact) // Every string has one.
	return func(d *details) { d.put.Claim = hash }
}

// SendValue sends a put's value with its intent, for the server's vault, so that
// a store without a feed can be restored. The intent, value included, must stay
// under 4 MiB, or the put fails with ErrNotWritten.
func SendValue() Detail { return func(d *details) { d.sendValue = true } }

// Corrects says that a put replaces content that was wrong.
func Corrects() Detail { return func(d *details) { d.put.Corrects = true } }

// ExpiresAt says when the store may remove a put's content by itself.
func ExpiresAt(t time.Time) Detail {
	var at schemas.Time
	if !t.IsZero() {
		at = schemas.TimeOf(t)
	}
	return func(d *details) { d.put.ExpiresAt = at }
}

// Consolidated says that what a delete drops lives on in what was derived from it.
func Consolidated() Detail { return func(d *details) { d.forget.Consolidated = true } }

// Writer names who puts or deletes. The default is the writer of the client's token.
func Writer(name string) Detail {
	return func(d *details) { d.put.Writer, d.forget.Writer = name, name }
}

// LeaseToken is the token of the lease under which a put or delete is made.
func LeaseToken(token int64) Detail {
	return func(d *details) { d.put.Token, d.forget.Token = token, token }
}

// Reader names who is served a read, such as a thread.
func Reader(name string) Detail { return func(d *details) { d.read.Reader = name } }

// Replica says that the backend's Get reads a copy that may lag without limit.
func Replica() Detail { return func(d *details) { d.read.Replica = true } }

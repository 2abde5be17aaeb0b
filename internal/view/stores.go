package view

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/schemas"
)

// The last byte of a key in spaceFact.
const (
	factSeen      = 's'
	factDeclared  = 'd'
	factChanged   = 'c' // a tally of batches with a change
	factScanBegan = 'b' // a tally
	factScanEnded = 'e' // a tally
	factTimeout   = 't' // the store event that last set feed_timeout
	factIndexOf   = 'i' // and index_of
	factPassed    = 'p' // the last audit_passed
	factFailed    = 'f' // and audit_failed
)

// maxDelegations limits those that are read of one store.
const maxDelegations = 1000

// Store is what the log says of a store.
type Store struct {
	Name           string
	Seen, Declared bool
	Mode, IndexOf  string
	FeedTimeout    time.Duration
	// Heartbeat is the time that its feed has passed, and Changed when it last sent a change.
	Heartbeat, Changed   schemas.Time
	ScanBegan, ScanEnded schemas.Time
	Audit                *schemas.Verdict
	// Lease is the last on all of its keys, and Leased means that any key has had one.
	Lease  *schemas.Event
	Leased bool
	// Delegations has the last event for each prefix.
	Delegations []*schemas.Event
}

func factKey(store string, fact byte) []byte {
	return append(append([]byte{spaceFact}, store...), 0, fact)
}

func noteTime(b *pebble.Batch, store string, fact byte, at schemas.Time) error {
	once := tally{1, at, at}
	return b.Merge(factKey(store, fact), once.encode(), nil)
}

// noteStore takes in a store-wide event.
func noteStore(b *pebble.Batch, e *schemas.Event, record []byte) (err error) {
	if e.Store == "" {
		return nil
	}
	switch e.Type {
	case schemas.TypeStore:
		err = noteSettings(b, e, record)
	case schemas.TypeLease:
		// The highest token is first, since the detector ignores a lease with a lower one.
		err = b.Set(binary.BigEndian.AppendUint64(leasePrefix(e.Store, e.Prefix), ^(uint64(e.Token)^1<<63)), record, nil)
	case schemas.TypeScan:
		fact := byte(factScanEnded)
		if e.Phase == schemas.PhaseBegin {
			fact = factScanBegan
		}
		err = noteTime(b, e.Store, fact, e.Stamp.Appended)
	case schemas.TypeTruncate:
		err = shelfFacts.push(b, e.Store, "", record)
	case schemas.TypeDelegate:
		err = shelfTerms.push(b, e.Store, "", record)
	}
	return errors.Join(err, b.Set(factKey(e.Store, factSeen), nil, nil))
}

func noteSettings(b *pebble.Batch, e *schemas.Event, record []byte) error {
	err, set := b.Set(factKey(e.Store, factDeclared), nil, nil), cmp.Or(e.Settings, &schemas.Settings{})
	if set.FeedTimeout != nil {
		err = errors.Join(err, b.Set(factKey(e.Store, factTimeout), record, nil))
	}
	if set.IndexOf != nil {
		err = errors.Join(err, b.Set(factKey(e.Store, factIndexOf), record, nil))
	}
	if set.Mode != nil {
		err = errors.Join(err, shelfTerms.push(b, e.Store, "", record))
	}
	return err
}

func leasePrefix(store, prefix string) []byte {
	return Ref{Store: store, Key: prefix}.id().in(spaceTenure)[:1+keyIDBytes]
}

// StoreNames returns, in order, up to limit of the stores that any event has named.
func (v *View) StoreNames(wanted func(string) bool, limit int) (names []string, _ error) {
	r := reader{db: &v.db}
	r.scan([]byte{spaceFact}, func(key, _ []byte) bool {
		if name := string(key[1 : len(key)-2]); key[len(key)-1] == factSeen && wanted(name) {
			names = append(names, name)
		}
		return len(names) < limit
	})
	return names, r.close()
}

// Stores returns what the view has of each store, without waiting for the log.
func (v *View) Stores(names ...string) (stores []Store, _ error) {
	r := reader{db: &v.db}
	for _, name := range names {
		stores = append(stores, r.store(name))
	}
	return stores, r.close()
}

func (r *reader) store(name string) Store {
	fact := func(fact byte) []byte { return r.get(factKey(name, fact)) }
	s := Store{
		Name: name, Seen: fact(factSeen) != nil, Declared: fact(factDeclared) != nil,
		Mode:      cmp.Or(string(r.get(termKey(spaceMode, name, ""))), schemas.ModeQuarantine),
		Heartbeat: r.tally(r.get(termKey(spaceHeartbeat, name, ""))).last, Changed: r.tally(fact(factChanged)).last,
		Lease: r.lease(name, ""),
	}
	// An end with no begin enrols nothing.
	began, ended := r.tally(fact(factScanBegan)), r.tally(fact(factScanEnded))
	if s.ScanBegan = began.last; began.count > 0 && began.first <= ended.last {
		s.ScanEnded = ended.last
	}
	if e := decoded[*schemas.Event](r, fact(factTimeout)); e != nil {
		s.FeedTimeout = *e.Settings.FeedTimeout
	}
	if e := decoded[*schemas.Event](r, fact(factIndexOf)); e != nil {
		s.IndexOf = *e.Settings.IndexOf
	}
	s.Audit = decoded[*schemas.Verdict](r, fact(factFailed))
	if passed := decoded[*schemas.Verdict](r, fact(factPassed)); passed != nil &&
		(s.Audit == nil || cmp.Or(cmp.Compare(passed.At, s.Audit.At), passed.Origin.Compare(s.Audit.Origin)) > 0) {
		s.Audit = passed
	}
	r.scan(termKey(spaceLease, name, ""), func(_, _ []byte) bool { s.Leased = true; return false })
	r.scan(termKey(spaceDelegation, name, ""), func(_, value []byte) bool {
		if e := decoded[*schemas.Event](r, value); e != nil {
			s.Delegations = append(s.Delegations, e)
		}
		return len(s.Delegations) < maxDelegations
	})
	return s
}

func (r *reader) lease(store, prefix string) (lease *schemas.Event) {
	r.scan(leasePrefix(store, prefix), func(_, value []byte) bool { lease = decoded[*schemas.Event](r, value); return false })
	return lease
}

// get returns nil only for a key that is not there.
func (r *reader) get(key []byte) (value []byte) {
	r.scan(key, func(found, stored []byte) bool {
		if bytes.Equal(found, key) {
			value = append([]byte{}, stored...)
		}
		return false
	})
	return value
}

func (r *reader) tally(value []byte) tally {
	if value == nil {
		return tally{}
	}
	t, err := decodeTally(value)
	r.fail(err)
	return t
}

func decoded[T schemas.Message](r *reader, record []byte) (m T) {
	if record != nil {
		var err error
		m, err = schemas.DecodeAs[T](record)
		r.fail(err)
	}
	return m
}

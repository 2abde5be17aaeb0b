package view

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

var holds = projection{id: 3, topic: topology.Quarantine, read: readHold}

func readHold(_ *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	hold, err := schemas.DecodeAs[*schemas.Hold](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	// A cleared names the store and key of the finding that it closes.
	key := append(holdPrefix(hold.Verdict.Store, hold.Verdict.Key), hold.Finding...)
	return hold.Origin, func(b *pebble.Batch) error {
		if !hold.Open {
			return b.Delete(key, nil)
		}
		return b.Set(key, encodeEntry(&hold.Verdict, r.Value), nil)
	}, nil
}

// holdPrefix ends each part with a zero byte. A name that contains one only
// widens a scan, since the filter still decides.
func holdPrefix(parts ...string) []byte {
	key := []byte{spaceHold}
	for _, part := range parts {
		key = append(append(key, part...), 0)
	}
	return key
}

// Holds lists the verdicts of the open withholding findings, by store and key,
// after a cursor or from the first. Call AwaitHolds first.
func (v *View) Holds(filter Filter, cursor string) (Listing, error) {
	from := holdPrefix()
	switch {
	case filter.Store != "" && filter.Key != "":
		from = holdPrefix(filter.Store, filter.Key)
	case filter.Store != "":
		from = holdPrefix(filter.Store)
	}
	to := bytes.Clone(from)
	to[len(to)-1]++
	if cursor != "" {
		last, err := decodeHoldKey(cursor)
		if err != nil {
			return nil, err
		}
		if bytes.Compare(last, from) >= 0 {
			from = append(last, 0)
		}
	}
	return &holdListing{view: v, filter: filter, from: from, to: to}, nil
}

type holdListing struct {
	view     *View
	filter   Filter
	from, to []byte
}

func (s *holdListing) Next() ([]Row, bool, error) {
	if err := s.view.Ready(); err != nil || bytes.Compare(s.from, s.to) >= 0 {
		return nil, false, err
	}
	var p page
	var more bool
	err := s.view.db.use(func(db *pebble.DB) error {
		iter, err := db.NewIter(&pebble.IterOptions{LowerBound: s.from, UpperBound: s.to})
		if err != nil {
			return err
		}
		for more = iter.First(); more && err == nil && p.hasRoom(); more = iter.Next() {
			err = s.add(&p, iter.Key(), iter.Value())
		}
		if more {
			s.from = bytes.Clone(iter.Key())
		} else {
			s.from = s.to
		}
		return errors.Join(err, iter.Close())
	})
	return p.rows, more, err
}

func (s *holdListing) add(p *page, key, value []byte) error {
	e, err := decodeEntry(value)
	if err != nil || !s.filter.matches(&e) {
		return err
	}
	hold, err := schemas.DecodeAs[*schemas.Hold](e.record)
	if err != nil {
		return err
	}
	p.add(&hold.Verdict, &e, encodeHoldKey(key))
	return nil
}

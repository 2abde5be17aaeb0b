package view

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// maxOpen limits the open findings that are read of one key, or of a store's segments.
const maxOpen = 1000

var deeds = projection{id: 8, topic: topology.Actions, read: readAction, aside: true}

// readAction leaves out holds and releases, which only repeat the verdicts.
func readAction(_ *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	a, err := schemas.DecodeAs[*schemas.Action](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	return a.Origin, func(b *pebble.Batch) error {
		switch {
		case a.Action == "hold" || a.Action == "release":
			return nil
		case a.Action == "maintenance_begin" || a.Action == "maintenance_end": // Its key is a prefix.
			return shelfActions.push(b, a.Store, "", r.Value)
		case a.Outcome == "requested" && a.Incident != "" && (a.Key == "" || a.Action == "erase"):
			return shelfIncident.push(b, "", a.Incident, r.Value)
		case a.Key == "" && a.Outcome != "requested":
			return nil
		default:
			return shelfActions.push(b, a.Store, a.Key, r.Value)
		}
	}, nil
}

// noteVerdict files, under its key, segment or store, the place where a verdict is stored.
func noteVerdict(b *pebble.Batch, v *schemas.Verdict, place, record []byte) (err error) {
	on, name, open := shelfFindings, v.Key, openPrefix(v.Store, v.Key)
	switch {
	case v.Key == "" && v.Segment != "":
		on, name, open = shelfSegment, v.Segment, termKey(spaceSkew, v.Store, "")
	case v.Finding == "" && v.Severity == schemas.SeverityInfo:
		on = shelfNotes
	}
	switch {
	case v.Kind == model.AuditPassed.Name:
		err = b.Set(factKey(v.Store, factPassed), record, nil)
	case v.Kind == model.AuditFailed.Name:
		err = b.Set(factKey(v.Store, factFailed), record, nil)
	case v.Kind == schemas.KindCleared:
		err = b.Delete(append(open, v.Finding...), nil)
	case v.Finding != "" && v.Kind != schemas.KindHoldChanged:
		err = b.Set(append(open, v.Finding...), place, nil)
	}
	return errors.Join(err, on.push(b, v.Store, name, place))
}

func openPrefix(store, key string) []byte {
	return Ref{Store: store, Key: key}.id().in(spaceOpen)[:1+keyIDBytes]
}

// verdictsAt counts those that retention has dropped.
func (r *reader) verdictsAt(places [][]byte) (found []*schemas.Verdict, expired int64) {
	for _, place := range places {
		value := r.get(place)
		if value == nil {
			expired++
			continue
		}
		e, err := decodeEntry(value)
		r.fail(err)
		v, err := schemas.DecodeAs[*schemas.Verdict](e.record)
		if r.fail(err); err == nil {
			found = append(found, v)
		}
	}
	return found, expired
}

func (r *reader) verdicts(s shelf, store, name string) ([]*schemas.Verdict, int64) {
	places, dropped := r.tail(s, store, name)
	found, expired := r.verdictsAt(places)
	return found, dropped + expired
}

func (r *reader) openFindings(prefix []byte) []*schemas.Verdict {
	var places [][]byte
	r.scan(prefix, func(_, place []byte) bool {
		places = append(places, append([]byte(nil), place...))
		return len(places) < maxOpen
	})
	found, _ := r.verdictsAt(places)
	return found
}

// messages decodes a tail of whole records.
func messages[T schemas.Message](r *reader, s shelf, store, name string) (found []T, dropped int64) {
	items, dropped := r.tail(s, store, name)
	for _, item := range items {
		m, err := schemas.DecodeAs[T](item)
		if r.fail(err); err == nil {
			found = append(found, m)
		}
	}
	return found, dropped
}

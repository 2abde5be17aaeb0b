package incident

import (
	"reflect"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
)

// folded returns the actions and incidents of some records, which are applied
// together, or each by a book that has just been loaded.
func folded(t *testing.T, values [][]byte, together bool) (actions []*schemas.Action, incidents []*Incident) {
	store, err := state.OpenOn(vfs.NewMem(), "book", state.Identity{})
	must(t, err)
	defer func() { must(t, store.Close()) }()
	var book *Book
	for offset, value := range values {
		if book == nil || !together {
			book, err = Load(store)
			must(t, err)
		}
		more, _, err := book.apply([]streams.Record{{Offset: int64(offset), Value: value}})
		must(t, err)
		if actions = append(actions, more...); !together || offset == len(values)-1 {
			must(t, book.commit(int64(offset+1)))
		}
	}
	incidents, err = book.Incidents("", 100)
	must(t, err)
	return actions, incidents
}

func FuzzEveryBookReadsARecordAlike(f *testing.F) {
	encode := func(r Record) []byte {
		r.Format, r.At = format, 1794560400_000000
		value, _ := cbor.Marshal(r)
		return value
	}
	target := Target{Store: "a", Key: "k"}
	filing := func(offset int64, finding Finding) []byte {
		return encode(Record{Filings: []Filing{{
			Origin: schemas.Origin{Offset: offset}, Target: target, Finding: finding, Severity: schemas.SeverityCritical, Plan: OpRestore,
			Cause: Cause{Kind: CauseTampering, Store: "a"},
		}}})
	}
	opened := filing(1, Finding{ID: "f", Kind: "divergence"})
	for _, op := range []string{AskRepair, AskPreview, AskUndo, AskAccept, AskErase} {
		request := encode(Record{Request: &Request{ID: "r", Op: op, Incident: "inc-1", Store: "a", Keys: []string{"k"}}})
		f.Add(request, filing(2, Finding{ID: "f", Closed: true}))
		for _, outcome := range []string{Began, Done, Deferred, Asked} {
			f.Add(request, encode(Record{Steps: []Step{{
				Incident: "inc-1", Target: target, Turn: 2, Op: OpRestore, Outcome: outcome, Request: "r", Change: &Change{Op: OpRestore, WriteID: "w"},
			}}}))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, value := range [][]byte{first, second} {
			var r Record
			if _ = decoder.Unmarshal(value, &r); r.Format > format {
				return // It rightly stops the book.
			}
		}
		values := [][]byte{opened, first, second, first}
		actions, incidents := folded(t, values, true)
		if otherActions, others := folded(t, values, false); !reflect.DeepEqual(actions, otherActions) || !reflect.DeepEqual(incidents, others) {
			t.Fatalf("one book has %+v and %+v, another %+v and %+v", actions, incidents, otherActions, others)
		}
	})
}

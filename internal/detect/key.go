package detect

import (
	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// keyState is all that is known of one key of one store.
type keyState struct {
	Ledger   ledger.Key     `cbor:"1,keyasint"`
	Findings model.Findings `cbor:"2,keyasint,omitempty"`
	Seen     model.Seen     `cbor:"3,keyasint,omitzero"`
	Reads    model.Seen     `cbor:"4,keyasint,omitzero"`
	// Timer and FeedTimer are its timers in the clock's queue and its feed's.
	Timer     schemas.Time `cbor:"5,keyasint,omitempty"`
	FeedTimer schemas.Time `cbor:"6,keyasint,omitempty"`
	// Swept is the last sweep applied to it, and Listed the last scan that had a row for it.
	Swept  uint64 `cbor:"7,keyasint,omitempty"`
	Listed uint64 `cbor:"8,keyasint,omitempty"`
}

// key is a key while it is being judged.
type key struct {
	*keyState
	store  *storeState
	ledger ledger.Judge
}

// visit brings a key up to date, lets act (if any) work on it, and sets its timers.
func (p *Partition) visit(store, name string, act func(*key)) {
	id, s := rowID(keyRow, store, name), p.store(store)
	state, created := p.keys.edit(id)
	if created {
		state.Swept = s.Swept
	}
	k := &key{keyState: state, store: s, ledger: ledger.Judge{
		Key: &state.Ledger, Store: &s.Ledger, Settings: &s.Settings,
		Grant:  func(prefix string) *ledger.Grant { return p.grants.get(rowID(grantRow, store, prefix)) },
		Report: model.Report{Out: &p.out, Store: store, Key: name, Open: &state.Findings},
	}}
	p.catchUp(k)
	k.ledger.Begin()
	if act != nil {
		act(k)
	}
	k.ledger.Finish()

	clock, heartbeat := state.Ledger.Deadlines()
	p.arm(clockQueue, id, &state.Timer, clock)
	if heartbeat != state.FeedTimer {
		p.arm(feedQueue(store), id, &state.FeedTimer, heartbeat)
	}
}

func (p *Partition) applyKeyed(e *schemas.Event) {
	if e.Type == schemas.TypeRead {
		p.read(e)
		return
	}
	p.visit(e.Store, e.Key, func(k *key) {
		if e.Type == schemas.TypeRow {
			k.Listed = k.store.Ledger.Scans
		}
		if k.repeats(e, p.out.Now) {
			return
		}
		switch e.Type {
		case schemas.TypeIntent:
			k.ledger.Intent(e)
		case schemas.TypeAck:
			k.ledger.Ack(e)
		case schemas.TypeAbort:
			k.ledger.Abort(e)
		case schemas.TypeChange, schemas.TypeRow:
			k.ledger.Observe(k.store.Ledger.Observed(e))
		case schemas.TypeResolve:
			k.ledger.Accept()
		}
	})
}

// repeats reports whether e is a second delivery.
func (k *key) repeats(e *schemas.Event, now schemas.Time) bool {
	fresh := func(parts ...string) bool { return k.Seen.Add(model.Fingerprint(parts...), now, rememberedEvents) }
	switch e.Type {
	case schemas.TypeAck, schemas.TypeAbort:
		// The ledger takes one of them for each write.
		return false
	case schemas.TypeIntent:
		return !fresh("write", e.WriteID)
	default:
		return e.ID != "" && !fresh(string(e.Type), e.ID)
	}
}

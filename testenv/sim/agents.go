package sim

import (
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	goodSource = "user:1"
	badSource  = "web:poison"
	// storeTime is the longest that one call of a store takes.
	storeTime = 50 * time.Millisecond
)

func (w *world) remember() { w.rememberAs(w.mem.anyKey()) }

// rememberAs is an honest write or forget.
func (w *world) rememberAs(key string) {
	intent := &schemas.Event{Key: key, Hash: w.honest(), Source: []string{goodSource}}
	switch {
	case intent.Key == steadyKey:
	case w.oneIn(4):
		intent.Op, intent.Hash, intent.Source = schemas.OpForget, schemas.Hash{}, nil
	case w.expiries && w.oneIn(2):
		intent.ExpiresAt = now().Add(w.within(4 * w.pace))
	}
	w.write(w.mem, intent)
}

// write goes through the ledger. Its writer may die before or after the store has it.
func (w *world) write(t *table, intent *schemas.Event) {
	intent.Type, intent.Store, intent.Writer, intent.WriteID = schemas.TypeIntent, t.name, writer, w.name("write")
	end := &schemas.Event{Type: schemas.TypeAck, Store: t.name, Key: intent.Key, WriteID: intent.WriteID}
	known := &write{table: t, key: intent.Key, hash: intent.Hash, began: now(), expires: intent.ExpiresAt}
	if known.nameless = w.nameless && t == w.mem && !intent.Hash.IsZero() && w.oneIn(3) && w.roots(intent.Hash) == nil; known.nameless {
		end.Hash, intent.Hash = intent.Hash, schemas.Hash{}
	}
	w.writes = append(w.writes, known)
	w.counts["work: writes"]++
	w.send(intent)
	known.logged = now()
	w.sleep(w.within(storeTime))

	const diesBefore, aborts, diesAfter = 0, 1, 2
	fate := w.rng.IntN(20)
	if fate == diesBefore {
		return
	}
	// A writer must not begin to write when its write_timeout is nearly over.
	if known.aborted = fate == aborts || now() > known.began.Add(w.writeTimeout/2); known.aborted {
		end.Type, end.Hash = schemas.TypeAbort, schemas.Hash{}
	} else {
		end.Version = t.put(intent.Key, row{hash: known.hash, expires: known.expires}).version
		if w.sleep(w.within(storeTime)); fate == diesAfter {
			return
		}
		known.acked = true
	}
	w.send(end)
	// An abort that comes after the time-out may come after a repair that relied on the write.
	known.ended, known.aborted = now(), known.aborted && now() < known.began.Add(w.writeTimeout)
}

// recall is a verified read, which takes a while and may be of a replica.
func (w *world) recall() {
	t, began := pick(w.rng, w.tables...), now()
	if t == w.wal {
		t = w.index
	}
	key := t.anyKey()
	w.sleep(w.within(storeTime))
	e := t.read(key)
	if t == w.mem && len(t.past[key]) > 1 && !w.attacked && w.oneIn(16) {
		e = t.readOf(key, pick(w.rng, t.past[key][1:]...))
		e.Replica = true
	}
	e.At = began
	w.spawn(&w.work, func() {
		w.sleep(w.within(w.readLag / 2))
		w.send(e)
	})
}

// takeNote writes something that is made from one or two other keys. It uses
// them whatever it is told, so that poison spreads.
func (w *world) takeNote() {
	intent := &schemas.Event{Key: w.notes.anyKey(), Source: []string{goodSource}}
	var parents []schemas.Hash
	for _, t := range []*table{w.mem, pick(w.rng, w.mem, w.notes)} {
		if read := t.read(t.anyKey()); !read.Absent {
			intent.DerivedFrom = append(intent.DerivedFrom, schemas.Parent{Store: t.name, Key: read.Key, Hash: read.Hash})
			parents = append(parents, read.Hash)
			w.send(read)
		}
	}
	intent.Hash = w.derive(parents)
	w.write(w.notes, intent)
}

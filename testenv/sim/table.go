package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// table is a model store.
type table struct {
	w        *world
	name     string
	keys     []string
	settings schemas.Settings
	owned    bool

	rows    map[string]row
	past    map[string][]row
	version int64
	feed    *feed
}

// row is what a key holds. A zero hash is nothing.
type row struct {
	hash    schemas.Hash
	version *int64
	expires schemas.Time
	// An index's rows have the stamp of a record.
	segment     string
	gen, offset *int64
}

func (w *world) newTable(name string, owned bool, keys ...string) *table {
	t := &table{w: w, name: name, keys: keys, owned: owned, rows: map[string]row{}, past: map[string][]row{}, feed: w.newFeed(name)}
	t.settings = schemas.Settings{WriteTimeout: &w.writeTimeout, ReadLag: &w.readLag, Settle: &w.settle, RepairDelay: &w.repairDelay}
	if w.automatic {
		t.settings.Mode = new(schemas.ModeRepair)
	}
	w.tables = append(w.tables, t)
	return t
}

// set changes a key behind the feed's back.
func (t *table) set(key string, r row) row {
	t.past[key] = append(t.past[key], t.rows[key])
	if c := t.w.truth.contents[t.rows[key].hash]; c != nil && c.planted != nil && c.planted.table == t && c.planted.until == 0 {
		c.planted.until = now()
	}
	if r.hash.IsZero() {
		delete(t.rows, key)
		return row{}
	}
	if t.version++; t.w.versions && t != t.w.index {
		r.version = new(t.version)
	}
	if t.rows[key] = r; r.expires != 0 {
		t.sweepLater(key, r.expires)
	}
	return r
}

// put changes a key, and tells the feed.
func (t *table) put(key string, r row) row {
	_, existed := t.rows[key]
	stored := t.set(key, r)
	switch {
	case t == t.w.index:
		e := t.show(schemas.TypeIndexEntry, key, r)
		e.Deleted = r.hash.IsZero()
		t.feed.push(e)
	case !r.hash.IsZero():
		t.feed.push(t.show(schemas.TypeChange, key, stored))
	case existed:
		t.feed.push(&schemas.Event{Type: schemas.TypeChange, Key: key, Op: schemas.OpDelete})
	}
	return stored
}

func (t *table) sweepLater(key string, expires schemas.Time) {
	w := t.w
	w.spawn(&w.background, func() {
		if w.sleep(time.Until(expires.Time()) + w.within(w.pace)); t.rows[key].expires == expires {
			t.put(key, row{})
		}
	})
}

func (t *table) show(as schemas.Type, key string, r row) *schemas.Event {
	return &schemas.Event{
		Type: as, Store: t.name, Key: key, At: now(), Hash: r.hash, Version: r.version, ExpiresAt: r.expires,
		Segment: r.segment, Gen: r.gen, Offset: r.offset,
	}
}

func (t *table) read(key string) *schemas.Event { return t.readOf(key, t.rows[key]) }

func (t *table) readOf(key string, r row) *schemas.Event {
	e := t.show(schemas.TypeRead, key, r)
	e.Absent, e.Reader = r.hash.IsZero(), "agent"
	return e
}

// scan lists the table as it was at some moment after the begin, and takes its time.
func (t *table) scan() {
	w, name := t.w, t.w.name("scan")
	w.send(&schemas.Event{Type: schemas.TypeScan, Store: t.name, Phase: schemas.PhaseBegin, Scan: name})
	rows := maps.Clone(t.rows)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		w.sleep(w.within(w.pace / 2))
		e := t.show(schemas.TypeRow, key, rows[key])
		e.Scan = name
		w.send(e)
	}
	w.send(&schemas.Event{Type: schemas.TypeScan, Store: t.name, Phase: schemas.PhaseEnd, Scan: name})
}

func (t *table) anyKey() string { return pick(t.w.rng, t.keys...) }

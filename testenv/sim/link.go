package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

var errLostReply = errors.New("the store's reply was lost")

// link is one reconciler's connection to a table.
type link struct {
	*table
	port *port
	// seen is how many changes each key had had when it was last read.
	seen map[string]int
}

// call has the world act as the store, between the request's way there and the reply's way back.
func (l *link) call(ctx context.Context, what string, act func() error) error {
	if err := l.port.travel(ctx, l.name+what, 0); err != nil {
		return err
	}
	l.w.mu.Lock()
	err := act()
	l.w.mu.Unlock()
	return errors.Join(err, l.port.travel(ctx, l.name+what, 1))
}

func (l *link) item(key string) connector.Item {
	r := l.rows[key]
	item := connector.Item{Key: key, Hash: r.hash, Version: r.version, ExpiresAt: r.expires, Segment: r.segment, Gen: r.gen, Offset: r.offset}
	if c := l.w.truth.contents[r.hash]; c != nil {
		item.Value = c.value()
	}
	return item
}

func (l *link) Read(ctx context.Context, keys []string) (items []connector.Item, _ error) {
	err := l.call(ctx, "read"+strings.Join(keys, ""), func() (err error) {
		for _, key := range keys {
			l.seen[key] = len(l.past[key])
			items, err = append(items, l.item(key)), errors.Join(err, l.stock(key))
		}
		return err
	})
	return items, err
}

// stock does ingest's part for the vault, just before it can be needed. It also
// keeps what was replaced or forgotten, so that a wrong restore could be made.
func (l *link) stock(key string) error {
	w := l.w
	if w.vault == nil || l.table != w.mem || !w.touched(l.table, key, now()) {
		return nil
	}
	var values []vault.Value
	for _, write := range w.writesOf(l.table, key) {
		if c := w.truth.contents[write.hash]; c != nil && !write.stocked {
			write.stocked, values = true, append(values, vault.Value{Store: l.name, Key: key, Hash: write.hash, Value: c.value()})
		}
	}
	if len(values) == 0 {
		return nil
	}
	return w.vault.Put(values...)
}

func (l *link) Write(ctx context.Context, changes []connector.Change) ([]connector.Result, error) {
	return l.change(ctx, changes)
}

func (l *link) Delete(ctx context.Context, changes []connector.Change) ([]connector.Result, error) {
	return l.change(ctx, changes)
}

func (l *link) change(ctx context.Context, changes []connector.Change) (results []connector.Result, _ error) {
	w := l.w
	if err := l.call(ctx, "connect", func() error { w.hinder(l, changes[0].Key); return nil }); err != nil {
		return nil, err
	}
	err := l.call(ctx, "change", func() error {
		for _, c := range changes {
			results = append(results, l.apply(c))
		}
		if w.faulty && w.oneIn(10) {
			w.counts["faults: lost replies"]++
			return errLostReply
		}
		return nil
	})
	return results, err
}

func (l *link) apply(c connector.Change) connector.Result {
	held := l.rows[c.Key]
	if (held.hash != c.If || (c.IfVersion != nil && held.version != nil && *c.IfVersion != *held.version)) && !l.w.broken.blindWrites {
		return connector.Result{}
	}
	var next row
	if c.Value != nil {
		next.hash, _ = schemas.HashJSON(c.Value)
		next.expires = c.ExpiresAt
	}
	l.w.judgeRepair(l.table, c.Key, next.hash)
	if held.hash == c.If && held.version == nil && l.seen[c.Key] != len(l.past[c.Key]) {
		l.w.noteOverlap(l.table, c.Key, next.hash)
	}
	return connector.Result{Applied: true, Version: l.put(c.Key, next).version}
}

func (l *link) Scan(ctx context.Context, prefix string, page func([]connector.Item) error) error {
	var items []connector.Item
	err := l.call(ctx, "scan", func() error {
		for _, key := range slices.Sorted(maps.Keys(l.rows)) {
			if strings.HasPrefix(key, prefix) {
				items = append(items, l.item(key))
			}
		}
		return nil
	})
	if err != nil || len(items) == 0 {
		return err
	}
	return page(items)
}

func (l *link) Reindex(ctx context.Context, r connector.Reindex) error {
	return l.call(ctx, "reindex", func() error {
		if l.table != l.w.index {
			return connector.ErrUnsupported
		}
		l.w.counts["repairs"]++
		l.w.segments.reindex(r.Keys)
		return nil
	})
}

func (l *link) Derive(ctx context.Context, d connector.Derivation) (derived connector.Derived, _ error) {
	err := l.call(ctx, "derive"+d.Key, func() error {
		var parents []schemas.Hash
		for _, p := range d.Parents {
			parents = append(parents, p.Hash)
		}
		derived.Value = l.w.truth.contents[l.w.derive(parents)].value()
		return nil
	})
	return derived, err
}

package incident

import "slices"

// Incident returns nil if there is none with that id.
func (b *Book) Incident(id string) (found *Incident, err error) {
	err = b.read(func() {
		b.flush()
		if row := new(ledgered); b.get(incidentKey(id), row) {
			found = &row.Incident
		}
	})
	return found, err
}

// Incidents lists those after an id, oldest first.
func (b *Book) Incidents(after string, limit int) (found []*Incident, err error) {
	err = b.read(func() {
		b.flush()
		for _, row := range scan[ledgered](b, numbered(incidentRow, number(after)+1), []byte{incidentRow + 1}, limit) {
			found = append(found, &row.Incident)
		}
	})
	return found, err
}

// Items lists an incident's items after a target, or from the first if that is nil.
func (b *Book) Items(incident string, after *Target, limit int) (found []*Item, err error) {
	from := itemsKey(incident)
	if after != nil {
		from = append(itemKey(incident, *after), 0)
	}
	err = b.read(func() { found = scan[Item](b, from, past(itemsKey(incident)), limit) })
	return found, err
}

// Item returns nil if the incident has none for that target.
func (b *Book) Item(incident string, t Target) (found *Item, err error) {
	err = b.read(func() { found = b.item(incident, t) })
	return found, err
}

// Open returns the items in which a target has an open finding.
func (b *Book) Open(t Target) (found []*Item, err error) {
	err = b.read(func() { found = b.open(t) })
	return found, err
}

// Troubled lists the keys of a store, from one on, that have an open finding or have been repaired.
func (b *Book) Troubled(store, prefix, after string, limit int) (keys []string, err error) {
	base, from := targetKey(Target{Store: store}), targetKey(Target{Store: store, Key: max(prefix, after+"\x00")})
	err = b.read(func() {
		b.store.Scan(from, past(targetKey(Target{Store: store, Key: prefix})), func(key, _ []byte) bool {
			keys = append(keys, string(key[len(base):]))
			return len(keys) < limit
		})
	})
	return keys, err
}

// Progress returns nil for a request that the book has not seen.
func (b *Book) Progress(request string) (found *Progress, err error) {
	err = b.read(func() {
		if p := b.request(request); p != nil {
			found = new(*p)
			found.Incidents = slices.Clone(p.Incidents)
		}
	})
	return found, err
}

// Summary is what the reconciler looks at between batches.
type Summary struct {
	// Stores are all that have had an item.
	Stores []string
	// Open counts the incidents that have not ended.
	Open int
	// Sweeping means that a request has more items to reach, as records arrive.
	Sweeping bool
	// Through is the offset of the broadcast topic that the policies include.
	Through int64
}

// Summary returns the book's summary now.
func (b *Book) Summary() (s Summary) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for store := range b.head.Stores {
		s.Stores = append(s.Stores, store)
	}
	s.Open, s.Sweeping, s.Through = b.head.Open, b.head.Sweeps > 0, b.head.Through
	return s
}

func scan[T any](b *Book, from, to []byte, limit int) (rows []*T) {
	b.store.Scan(from, to, func(_, value []byte) bool {
		row := new(T)
		rows = append(rows, row)
		return b.decode(value, row) && len(rows) < limit
	})
	return rows
}

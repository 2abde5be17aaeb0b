package postgres

import "bytes"

// minRecentRow is the least text worth keeping. Postgres moves values out of
// a row only when that is over about 2 KB.
const minRecentRow = 512

// recent remembers large rows as the stream last showed them, in memory only.
// It drops the older half when it is full.
type recent struct {
	young, old   map[string]cells
	bytes, limit int
}

func newRecent(limit int) *recent { return &recent{young: map[string]cells{}, limit: limit} }

func (r *recent) get(key string) cells {
	if row, ok := r.young[key]; ok {
		return row
	}
	return r.old[key]
}

func recentSize(key string, row cells) int { return len(key) + row.size() + rowOverhead }

func (r *recent) put(key string, row cells) {
	r.forget(key)
	size := recentSize(key, row)
	if row.size() < minRecentRow || size > r.limit/2 {
		return
	}
	if r.bytes+size > r.limit/2 {
		r.old, r.young, r.bytes = r.young, map[string]cells{}, 0
	}
	r.young[key] = row
	r.bytes += size
}

// offer keeps a copy of a scanned row, until there is no more room.
func (r *recent) offer(key string, row cells) {
	if row.size() < minRecentRow || r.old != nil && r.bytes+recentSize(key, row) > r.limit/2 {
		return
	}
	own := make(cells, len(row))
	for i, text := range row {
		own[i] = bytes.Clone(text)
	}
	r.put(key, own)
}

func (r *recent) forget(key string) {
	if row, ok := r.young[key]; ok {
		r.bytes -= recentSize(key, row)
		delete(r.young, key)
	}
	delete(r.old, key)
}

func (r *recent) clear() { *r = *newRecent(r.limit) }

package debezium

import (
	"container/list"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"slices"
)

const (
	defaultPlaceholder = "__debezium_unavailable_value"
	fullIdentity       = "set the table's REPLICA IDENTITY to FULL"
	// maxRecentBytes bounds the rows kept for updates that leave values out.
	maxRecentBytes = 64 << 20
	// rowOverhead is about what a kept row takes beside its key and content.
	rowOverhead = 200
)

// placeholder is what Debezium sends for a large (TOAST) value that an update left alone.
type placeholder struct{ text, bytes, uuid string }

func newPlaceholder(text string) placeholder {
	// As Java's UUID.nameUUIDFromBytes.
	id := md5.Sum([]byte(text))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return placeholder{text, base64.StdEncoding.EncodeToString([]byte(text)),
		fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])}
}

func (p placeholder) is(value any, t columnType) bool {
	items, _ := value.([]any)
	switch {
	case t.array && t.form == formInteger:
		return slices.EqualFunc(items, []byte(p.text), func(item any, b byte) bool {
			n, ok := integer(item)
			return ok && n == int64(int8(b))
		})
	case t.array && len(items) != 1:
		return false
	case t.array && items[0] == p.uuid:
		return true
	case t.array:
		value = items[0]
	}
	return value == p.text || t.form == formBytes && value == p.bytes
}

// omittedAsNull is true of the arrays for which Debezium is not known to have a placeholder.
func (t columnType) omittedAsNull() bool {
	return t.array && t.form != formText && t.form != formJSON && t.form != formInteger
}

// recent keeps the content of the rows that changed last, in memory only.
type recent struct {
	limit, size int
	order       list.List
	rows        map[string]*list.Element
}

type keptRow struct {
	key     string
	lsn     int64
	content cells
}

func (k *keptRow) size() int {
	n := rowOverhead + len(k.key)
	for _, cell := range k.content {
		n += len(cell)
	}
	return n
}

// at returns a key's content as a change at lsn found it, or nil.
func (r *recent) at(key string, lsn int64) cells {
	if e := r.rows[key]; e != nil && e.Value.(*keptRow).lsn <= lsn {
		return e.Value.(*keptRow).content
	}
	return nil
}

// put ignores what is older than the row that it has. Nil content forgets the key.
func (r *recent) put(key string, lsn int64, content cells) {
	if e := r.rows[key]; e != nil {
		if content != nil && e.Value.(*keptRow).lsn > lsn {
			return
		}
		r.remove(e)
	}
	if content == nil {
		return
	}
	if r.rows == nil {
		r.rows = map[string]*list.Element{}
	}
	row := &keptRow{key, lsn, content}
	r.rows[key], r.size = r.order.PushBack(row), r.size+row.size()
	for r.size > r.limit {
		r.remove(r.order.Front())
	}
}

func (r *recent) remove(e *list.Element) {
	row := r.order.Remove(e).(*keptRow)
	delete(r.rows, row.key)
	r.size -= row.size()
}

func (r *recent) clear() { *r = recent{limit: r.limit} }

// fill takes what content lacks from old, and returns how many values are still unknown.
func (content cells) fill(old cells) (unknown int) {
	for i := range content {
		if content[i] == nil && old != nil {
			content[i] = old[i]
		}
		if content[i] == nil {
			unknown++
		}
	}
	return unknown
}

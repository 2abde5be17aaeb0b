package view

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

var errDamaged = errors.New("the view is damaged: stop ingest and remove its folder")

// entry is a stored verdict: the fields that order and filter a listing, and
// then the topic's own record, which is decoded only if it is listed.
type entry struct {
	at, offset, ordinal        int64
	store, key, kind, severity []byte
	record                     []byte
}

func encodeEntry(v *schemas.Verdict, record []byte) []byte {
	b := make([]byte, 0, 64+len(v.Store)+len(v.Key)+len(record))
	for _, n := range [...]int64{int64(v.At), v.Origin.Offset, int64(v.Origin.Ordinal)} {
		b = binary.AppendVarint(b, n)
	}
	for _, s := range [...]string{v.Store, v.Key, v.Kind, v.Severity} {
		b = append(binary.AppendVarint(b, int64(len(s))), s...)
	}
	return append(b, record...)
}

// decodeEntry returns slices of b.
func decodeEntry(b []byte) (entry, error) {
	var e entry
	for _, field := range [...]*int64{&e.at, &e.offset, &e.ordinal} {
		n, size := binary.Varint(b)
		if size <= 0 {
			return e, errDamaged
		}
		*field, b = n, b[size:]
	}
	for _, field := range [...]*[]byte{&e.store, &e.key, &e.kind, &e.severity} {
		n, size := binary.Varint(b)
		if size <= 0 || n < 0 || n > int64(len(b)-size) {
			return e, errDamaged
		}
		*field, b = b[size:][:n], b[size:][n:]
	}
	e.record = b
	return e, nil
}

// Filter selects verdicts. A zero field selects all.
type Filter struct {
	Store, Key        string
	Kinds, Severities []string
	Since             schemas.Time
	// Visible says whether the caller may see a verdict on that store and key.
	Visible func(store, key string) bool
}

func (f *Filter) matches(e *entry) bool {
	return (f.Store == "" || f.Store == string(e.store)) &&
		(f.Key == "" || f.Key == string(e.key)) &&
		(f.Since == 0 || e.at >= int64(f.Since)) &&
		oneOf(f.Kinds, e.kind) && oneOf(f.Severities, e.severity) &&
		(f.Visible == nil || f.Visible(string(e.store), string(e.key)))
}

func oneOf(allowed []string, value []byte) bool {
	return len(allowed) == 0 || slices.Contains(allowed, string(value))
}

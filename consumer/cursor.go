package consumer

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// Cursors to begin with.
const (
	// Start is before the first verdict.
	Start = ""
	// End is after the last verdict that there is at Open.
	End = "end"
)

// A cursor is, in base64url: its format in one byte, a cursor struct in CBOR, and the CRC-32 of both.
const (
	cursorFormat   = 1
	maxCursorBytes = 1 << 20
)

type cursor struct {
	Log    string `cbor:"1,keyasint"`
	Prefix string `cbor:"2,keyasint"`
	// Each has a position for each partition. Info has none until it is first asked for.
	Verdicts []position `cbor:"3,keyasint"`
	Info     []position `cbor:"4,keyasint,omitempty"`
}

type position struct {
	place
	// Marks are the greatest origins seen, each as its partition, offset and ordinal.
	Marks [][3]int64 `cbor:"3,keyasint,omitempty"`
}

type place struct {
	Next int64 `cbor:"1,keyasint,omitempty"`
	// Sum is that of the verdict before Next, or zero. It tells a topic from its successor of the same name.
	Sum uint32 `cbor:"2,keyasint,omitempty"`
}

func sumOf(v *schemas.Verdict) uint32 {
	return crc32.ChecksumIEEE(binary.BigEndian.AppendUint64([]byte(v.ID), uint64(v.At)))
}

// fresh reports whether an origin is new to this partition, and if so remembers it.
func (p *position) fresh(o schemas.Origin) bool {
	mark := [3]int64{int64(o.Partition), o.Offset, int64(o.Ordinal)}
	for i, last := range p.Marks {
		if last[0] != mark[0] {
			continue
		}
		if o.Compare(schemas.Origin{Offset: last[1], Ordinal: int32(last[2])}) <= 0 {
			return false
		}
		p.Marks[i] = mark
		return true
	}
	p.Marks = append(p.Marks, mark)
	return true
}

func (c *cursor) encode() string {
	body, _ := cbor.Marshal(c) // It has only strings and numbers.
	b := append([]byte{cursorFormat}, body...)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

// decodeCursor overlooks what a file or a CHAR column adds around the text.
func decodeCursor(text string) (c cursor, err error) {
	if len(text) > maxCursorBytes {
		return c, fmt.Errorf("%w: it is over %d bytes long", ErrCursor, maxCursorBytes)
	}
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	n := len(b) - crc32.Size
	switch {
	case err != nil || n < 1 || crc32.ChecksumIEEE(b[:n]) != binary.BigEndian.Uint32(b[n:]):
		return c, fmt.Errorf("%w: it is cut short or changed, or is not from this package", ErrCursor)
	case b[0] != cursorFormat:
		return c, fmt.Errorf("%w: it has format %d, and this version knows %d; upgrade this program", ErrCursor, b[0], cursorFormat)
	}
	if err := cbor.Unmarshal(b[1:n], &c); err != nil {
		return c, fmt.Errorf("%w: %w", ErrCursor, err)
	}
	return c, nil
}

func (c *cursor) fits(log string, t topology.Topology) error {
	if c.Log == log && c.Prefix == t.Prefix && len(c.Verdicts) == t.Partitions && (c.Info == nil || len(c.Info) == t.Partitions) {
		return nil
	}
	const form = "cluster %q, prefix %q and %d partitions"
	return fmt.Errorf("%w: it has "+form+", and this log has "+form, ErrOtherLog, c.Log, c.Prefix, len(c.Verdicts), log, t.Prefix, t.Partitions)
}

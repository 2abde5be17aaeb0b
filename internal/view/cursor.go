package view

import (
	"encoding/base64"
	"encoding/binary"
)

// The first byte of a cursor says which listing it is for, and in what form.
const (
	cursorVerdicts = 1
	cursorHolds    = 2
)

// encodeOffsets makes a cursor of the next offset in each lane. Offsets belong
// to the topics, so it is as good after a rebuild or on another replica.
func encodeOffsets(logTag uint32, offsets []int64) string {
	b := make([]byte, 0, 5+4*len(offsets))
	b = binary.BigEndian.AppendUint32(append(b, cursorVerdicts), logTag)
	for _, offset := range offsets {
		b = binary.AppendVarint(b, offset)
	}
	return base64.RawURLEncoding.EncodeToString(b)
}

func decodeOffsets(cursor string, logTag uint32, lanes int) ([]int64, error) {
	offsets := make([]int64, lanes)
	if cursor == "" {
		return offsets, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(b) < 5 || b[0] != cursorVerdicts || binary.BigEndian.Uint32(b[1:]) != logTag {
		return nil, ErrCursor
	}
	b = b[5:]
	for i := range offsets {
		offset, size := binary.Varint(b)
		if size <= 0 || offset < 0 {
			return nil, ErrCursor
		}
		offsets[i], b = offset, b[size:]
	}
	if len(b) > 0 {
		return nil, ErrCursor
	}
	return offsets, nil
}

func encodeHoldKey(key []byte) string {
	return base64.RawURLEncoding.EncodeToString(append([]byte{cursorHolds}, key...))
}

func decodeHoldKey(cursor string) ([]byte, error) {
	b, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(b) < 2 || b[0] != cursorHolds || b[1] != spaceHold {
		return nil, ErrCursor
	}
	return b[1:], nil
}

package streams

import (
	"bytes"
	"encoding/binary"
	"errors"
)

const (
	// Java's producers frame their blocks, after a header that begins so.
	xerialMagic       = "\x82SNAPPY\x00"
	xerialHeaderBytes = 16
	// snappyRatio is more than a block can inflate by.
	snappyRatio = 32
)

var errSnappy = errors.New("its snappy blocks claim more bytes than they can hold")

// checkSnappy goes over the lengths, which kafka-go would allocate on their word alone.
func checkSnappy(records []byte) error {
	in, framed := fields{rest: records}, bytes.HasPrefix(records, []byte(xerialMagic))
	if framed {
		in.take(xerialHeaderBytes)
	}
	for len(in.rest) > 0 {
		size := int64(len(in.rest))
		if framed {
			size = in.fixed(4)
		}
		block := in.take(size)
		if inflated, _ := binary.Uvarint(block); in.bad || inflated > snappyRatio*uint64(len(block)) {
			return errSnappy
		}
	}
	return nil
}

package incident

import (
	"cmp"
	"errors"

	"github.com/fxamacker/cbor/v2"
)

// ErrNewer marks a record of a format that this version does not know.
var ErrNewer = errors.New("a newer memvigil wrote it; upgrade this one")

// Decode reads a record of the plans topic. A book skips one that fails, but for ErrNewer.
func Decode(value []byte) (r Record, err error) {
	switch err = decoder.Unmarshal(value, &r); {
	case r.Format > format:
		return r, ErrNewer
	case err == nil && r.Format < 1:
		return r, errors.New("it has no format")
	}
	return r, err
}

// Encode undoes Decode, and keeps the record's format and time.
func Encode(r Record) ([]byte, error) {
	r.Format = cmp.Or(r.Format, r.oldestFormat())
	return cbor.Marshal(r)
}

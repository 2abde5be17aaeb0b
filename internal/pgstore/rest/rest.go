// Package rest is the form of a Postgres row's connector.Item.Rest. The feed
// and the connector both make it.
package rest

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

const (
	// format is the first byte. CBOR follows, because text need not be UTF-8.
	format = 1
	// MaxBytes limits a Rest.
	MaxBytes = 16 << 20
)

// Rest is a row's other columns and its dependent rows, in their text forms. Nil is NULL.
type Rest struct {
	Columns map[string][]byte `cbor:"1,keyasint,omitempty"`
	// Known means that Rows are all the dependent rows that Tables had.
	Known  bool    `cbor:"2,keyasint,omitempty"`
	Tables []Table `cbor:"3,keyasint,omitempty"`
	// Rows come after the rows that they refer to.
	Rows []Row `cbor:"4,keyasint,omitempty"`
	// Apart means that vectors in Columns or Rows do not count. They are in Vectors, if VectorsKnown.
	Apart        bool                `cbor:"5,keyasint,omitempty"`
	VectorsKnown bool                `cbor:"6,keyasint,omitempty"`
	Vectors      []map[string][]byte `cbor:"7,keyasint,omitempty"`
}

// Table is a dependent table.
type Table struct {
	Schema  string   `cbor:"1,keyasint"`
	Name    string   `cbor:"2,keyasint"`
	Columns []string `cbor:"3,keyasint,omitempty"`
}

// Row is a row of Tables[Table].
type Row struct {
	Table int      `cbor:"1,keyasint"`
	Cells [][]byte `cbor:"2,keyasint"`
	// Mark is set only in the side table, where a row has no xmin to tell its age.
	Mark uint8 `cbor:"3,keyasint,omitempty"`
}

var (
	encoding, _ = cbor.CoreDetEncOptions().EncMode()
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, DupMapKey: cbor.DupMapKeyEnforcedAPF}.DecMode()

	errDamaged = errors.New("the kept row is damaged")
	errSize    = fmt.Errorf("the row and its dependent rows are over the limit of %d MiB", MaxBytes>>20)
)

// Of is the Rest of a row whose dependent rows are unknown, from its columns'
// text forms by name, with nil for NULL. It is nil if that is over MaxBytes.
func Of(columns map[string]*string) []byte {
	r := Rest{Columns: make(map[string][]byte, len(columns))}
	for name, text := range columns {
		if r.Columns[name] = nil; text != nil {
			r.Columns[name] = append([]byte{}, *text...)
		}
	}
	data, _ := r.Encode()
	return data
}

// Encode gives the same bytes for the same Rest.
func (r Rest) Encode() ([]byte, error) {
	data, err := encoding.Marshal(r)
	if err != nil {
		return nil, err
	}
	if len(data) >= MaxBytes {
		return nil, errSize
	}
	return append([]byte{format}, data...), nil
}

// Decode reads what Encode made. No bytes are a Rest that knows nothing.
func Decode(data []byte) (r Rest, err error) {
	switch {
	case len(data) == 0:
		return r, nil
	case len(data) > MaxBytes:
		return r, errSize
	case data[0] != format:
		return r, fmt.Errorf("the kept row has format %d, and this version reads only format %d", data[0], format)
	case decoding.Unmarshal(data[1:], &r) != nil:
		return Rest{}, errDamaged
	}
	for _, row := range r.Rows {
		if !r.Known || row.Table < 0 || row.Table >= len(r.Tables) || len(row.Cells) != len(r.Tables[row.Table].Columns) {
			return Rest{}, errDamaged
		}
	}
	return r, nil
}

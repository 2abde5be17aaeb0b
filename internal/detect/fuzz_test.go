package detect

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/detect/packed"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/internal/heap"
)

func filled[T any](seed uint64) []byte {
	var row T
	fill(rand.New(rand.NewPCG(seed, 0)), reflect.ValueOf(&row).Elem(), 2)
	return packed.Append(nil, &row)
}

// readsBack checks a row that decodes: it is written again as the library writes it.
func readsBack[T any](t *testing.T, library cbor.EncMode, data []byte) {
	var row, again T
	var err error
	if n := heap.Allocated(func() { err = packed.Decode(data, &row) }); n > uint64(4<<20+2048*len(data)) {
		t.Fatalf("%T: %d bytes took %d", row, len(data), n)
	}
	if err != nil {
		return
	}
	written := packed.Append(nil, &row)
	if want, err := library.Marshal(&row); err != nil || !bytes.Equal(written, want) {
		t.Fatalf("%T: %v\n got %x\nwant %x", row, err, written, want)
	}
	if err := packed.Decode(written, &again); err != nil || !bytes.Equal(packed.Append(nil, &again), written) {
		t.Fatalf("%T: %x does not read back: %v", row, written, err)
	}
}

func FuzzPackedRowsAgreeWithTheLibrary(f *testing.F) {
	library, err := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	if err != nil {
		f.Fatal(err)
	}
	for seed := range uint64(4) {
		for _, row := range []func(uint64) []byte{filled[keyState], filled[storeState], filled[provenance.Node], filled[message]} {
			f.Add(row(seed))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack[keyState](t, library, data)
		readsBack[storeState](t, library, data)
		readsBack[provenance.Node](t, library, data)
		readsBack[message](t, library, data)
	})
}

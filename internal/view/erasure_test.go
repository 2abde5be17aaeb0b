package view

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

func TestErasureIsWholeOrRefused(t *testing.T) {
	const children = 2*pageSteps + 1
	r := newRig(t)
	var entries []schemas.Message
	for i := range children {
		entries = append(entries, &schemas.Entry{
			Store: "sum", Key: fmt.Sprint(i), Hash: schemas.Hash{1}, Live: true, Origin: schemas.Origin{Offset: int64(i + 1)},
			Parents: []schemas.Parent{{Store: "mem", Key: fmt.Sprint("u/", i), Hash: schemas.Hash{2}}},
		})
	}
	r.publish(topology.Lineage, 0, entries...)
	v, _ := r.start(t.TempDir())
	must(t, v.AwaitDescendants(within(t, time.Minute)))

	found, err := v.Erasure(t.Context(), "mem", nil, "u/")
	if must(t, err); len(found.Keys) != children || len(found.Descendants) != children {
		t.Errorf("got %d keys and %d descendants, want %d of each", len(found.Keys), len(found.Descendants), children)
	}
	for _, v.walkBytes = range []int{10 * children, 300 * children} {
		if _, err := v.Erasure(t.Context(), "mem", nil, "u/"); !errors.Is(err, ErrPastLimit) {
			t.Errorf("with %d bytes, got %v", v.walkBytes, err)
		}
	}
}

package topology

import (
	"context"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
)

func TestAWorkerHoldsOnlySoManyOutputs(t *testing.T) {
	top, _ := setUp(t, 1)
	store, err := state.Open(t.TempDir(), state.Identity{})
	check(t, err)
	defer store.Close()
	reported := 0
	w := Worker{Appender: NewAppender(top, time.Second), State: store,
		Progress: func(published []schemas.Message, _, _ int64) { reported += len(published) }}
	for n := range int32(maxPending + 1) {
		answer := &schemas.Answer{Read: "r", Answer: schemas.Serve, Origin: schemas.Origin{Ordinal: n}}
		check(t, w.Take(context.Background(), []schemas.Message{answer}))
	}
	if got := contents[*schemas.Answer](t, top, Answers, 0); len(got) != maxPending || reported != maxPending || len(w.pending) != 1 {
		t.Fatalf("%d published, %d reported, %d held", len(got), reported, len(w.pending))
	}
}

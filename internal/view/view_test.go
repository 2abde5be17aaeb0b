package view

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// restored is a backup of a log: it has the same id, and fewer records.
type restored struct {
	streams.Log
	id string
}

func (l restored) ID(context.Context) (string, error) { return l.id, nil }

func TestAViewThatDoesNotFitItsLogIsRebuilt(t *testing.T) {
	for name, published := range map[string]int64{"another log": 5, "a backup": 1} {
		t.Run(name, func(t *testing.T) {
			old, dir := newRig(t), t.TempDir()
			old.publish(topology.Verdicts, 0, verdict(0, 7, 1), verdict(0, 8, 1))
			v, stop := old.start(dir)
			wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/7", "0/8")
			stop()

			r := newRig(t)
			if name == "a backup" {
				id, err := old.Log.ID(t.Context())
				must(t, err)
				r.Log = restored{r.Log, id}
			}
			for range published {
				r.publish(topology.Verdicts, 0, verdict(0, 1, 1))
			}
			v, _ = r.start(dir)
			wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/1")
		})
	}
}

// trimmed is a log whose retention has passed the first two informational verdicts.
type trimmed struct{ streams.Log }

func (l trimmed) Bounds(ctx context.Context, topic string, partition int) (int64, int64, error) {
	start, end, err := l.Log.Bounds(ctx, topic, partition)
	if topic == "t."+topology.VerdictsInfo && partition == 0 {
		start = 2
	}
	return start, end, err
}

func (l trimmed) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (streams.Batch, error) {
	if start, _, _ := l.Bounds(ctx, topic, partition); offset < start {
		return streams.Batch{}, streams.ErrOutOfRange
	}
	return l.Log.Fetch(ctx, topic, partition, offset, wait)
}

func TestTheViewKeepsOnlyWhatTheTopicKeeps(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.publish(topology.VerdictsInfo, 0, verdict(0, 1, 1), verdict(0, 2, 1), verdict(0, 3, 1))
	v, stop := r.start(dir)
	wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/1", "0/2", "0/3")
	stop()
	r.Log = trimmed{r.Log}
	for _, dir := range []string{dir, t.TempDir()} {
		v, _ = r.start(dir)
		for ctx := within(t, 10*time.Second); len(listVerdicts(t, v, Filter{}, "")) > 1 && ctx.Err() == nil; {
			time.Sleep(5 * time.Millisecond)
		}
		wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/3")
	}
}

func TestJunkIsSkippedButANewerSchemaIsNot(t *testing.T) {
	r := newRig(t)
	raw := func(value []byte) {
		must(t, r.Log.Append(t.Context(), r.Name(topology.Verdicts), []streams.Record{{Value: value}}))
	}
	raw([]byte("junk"))
	r.publish(topology.Verdicts, 0, verdict(0, 1, 1))
	v, _ := r.start(t.TempDir())
	wantIDs(t, listVerdicts(t, v, Filter{}, ""), "0/1")

	newer, err := schemas.Encode(verdict(0, 2, 1))
	must(t, err)
	newer[2]++ // the schema's fingerprint
	raw(newer)
	if err := v.AwaitVerdicts(within(t, time.Minute)); !errors.Is(err, schemas.ErrUnknownSchema) {
		t.Errorf("listing: %v", err)
	}
	if err := v.Ready(); !errors.Is(err, schemas.ErrUnknownSchema) {
		t.Errorf("ready: %v", err)
	}
}

func TestAStoppedViewSaysSo(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	v, stop := r.start(t.TempDir())
	must(t, v.AwaitVerdicts(t.Context()))
	listing, err := v.Verdicts(Filter{}, "")
	must(t, err)
	stop()
	if _, _, err := listing.Next(); !errors.Is(err, errStopped) {
		t.Errorf("next: %v", err)
	}
	if err := v.AwaitVerdicts(within(t, time.Minute)); !errors.Is(err, errStopped) {
		t.Errorf("catching up: %v", err)
	}
}

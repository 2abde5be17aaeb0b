package inbound

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const change = `{"type":"change","store":"mem","key":"k","value":"secret"}`

func avro(t *testing.T, m schemas.Message) string {
	value, err := schemas.Encode(m)
	must(t, err)
	return string(value)
}

func TestBadRecordsAreSetAsideAndThePartitionGoesOn(t *testing.T) {
	onBothLogs(t, func(t *testing.T, r *rig) {
		topic := r.Name(topology.Agents)
		r.cfg.Inbound = []config.Inbound{{Topic: topic, Grant: config.Grant{Role: "agent", Writer: "bot"}}}
		intent := `{"type":"intent","store":"mem","key":"k","write_id":"w","value":"secret"}`
		stamped := avro(t, &schemas.Event{
			Type: "read", ID: "theirs", Store: "mem", Key: "k", Absent: true, Stamp: schemas.Stamp{Appended: 1, Ticket: "stolen"},
		})
		bad := []string{
			"", "secret", `{"type":"secret"}`, change, intent + "\n" + intent, stamped[:len(stamped)-3],
			strings.Replace(intent, `"key"`, `"writer":"other","key"`, 1), avro(t, &schemas.Answer{Read: "r", Answer: schemas.Serve}),
		}
		r.produce(topology.Agents, slices.Concat([]string{intent}, bad, []string{"\ufeff" + intent + "\r\n", stamped})...)
		r.start()

		events := r.await(atLeast(3))
		if e := events[0]; len(events) != 3 || e.ID != topic+"/0/0" || e.Writer != "bot" || e.Hash.IsZero() || events[1].ID != topic+"/0/9" {
			t.Errorf("%d events, first %+v", len(events), e)
		}
		if e := events[2]; e.ID != "theirs" || e.Stamp != (schemas.Stamp{}) {
			t.Errorf("from Avro: %+v", e)
		}
		letters := r.deadLetters()
		if len(letters) != len(bad) {
			t.Fatalf("got %d dead letters, want %d", len(letters), len(bad))
		}
		for i, letter := range letters {
			if letter.Topic != topic || letter.Offset != int64(i+1) || letter.Cause == "" || strings.Contains(letter.Cause, "secret") {
				t.Errorf("dead letter %d: %+v", i, letter)
			}
		}
	})
}

func TestARestartLosesNothingAndRepeatsLittle(t *testing.T) {
	onBothLogs(t, func(t *testing.T, r *rig) {
		const sent = 1000
		r.produce(topology.Changes, slices.Repeat([]string{change}, sent)...)
		r.failFrom = 600
		stop := r.start()
		r.await(atLeast(r.failFrom))
		stop()
		r.failFrom = 0
		r.start()
		events := r.await(func(events []*schemas.Event) bool { return strings.HasSuffix(events[len(events)-1].ID, "/0/999") })
		ids := map[string]bool{}
		for _, e := range events {
			ids[e.ID] = true
		}
		if repeats := len(events) - sent; len(ids) != sent || repeats == 0 || repeats > maxUncommitted {
			t.Errorf("%d ids and %d repeats", len(ids), repeats)
		}
	})
}

// expired is a log whose retention has passed the first two records of one topic.
type expired struct {
	streams.Log
	topic string
}

func (l expired) Bounds(ctx context.Context, topic string, partition int) (int64, int64, error) {
	start, end, err := l.Log.Bounds(ctx, topic, partition)
	if topic == l.topic {
		start = 2
	}
	return start, end, err
}

func (l expired) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (streams.Batch, error) {
	if topic == l.topic && offset < 2 {
		return streams.Batch{}, streams.ErrOutOfRange
	}
	return l.Log.Fetch(ctx, topic, partition, offset, wait)
}

func (r *rig) wantLossReported(cause string) {
	r.t.Helper()
	r.cfg.Stores = map[string]config.Store{"mem": {}, "table": {Postgres: &config.Postgres{}}}
	r.start()
	events := r.await(atLeast(2))
	if gap := events[0]; gap.Type != schemas.TypeGap || gap.Store != "mem" || gap.Validate() != nil || events[1].Type != schemas.TypeChange {
		r.t.Errorf("got %+v, then %+v", gap, events[1])
	}
	if letters := r.deadLetters(); len(letters) != 1 || !strings.Contains(letters[0].Cause, cause) {
		r.t.Errorf("dead letters: %+v", letters)
	}
}

func TestExpiredRecordsAreAGap(t *testing.T) {
	r := embedded(t)
	r.produce(topology.Changes, change, change, change)
	r.Log = expired{r.Log, r.Name(topology.Changes)}
	r.wantLossReported("offsets 0 to 1 expired")
}

func TestATopicMadeAnewIsAGap(t *testing.T) {
	onBothLogs(t, func(t *testing.T, r *rig) {
		r.produce(topology.Changes, change)
		must(t, r.Log.Commit(t.Context(), r.Name("ingest.changes"), r.Name(topology.Changes), 0, 50))
		r.wantLossReported("was read to 50")
	})
}

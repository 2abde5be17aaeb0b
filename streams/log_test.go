package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/testenv"
)

func TestRecordsComeBackAsWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 3)
		want := []Record{
			{Partition: 2, Offset: 0, Key: []byte("k\x00\xff"), Value: []byte("v"), Headers: []Header{{"a", []byte("1")}, {"a", nil}, {"", []byte{}}}},
			{Partition: 2, Offset: 1},
			{Partition: 2, Offset: 2, Key: []byte{}, Value: []byte{}},
		}
		must(t, log.Append(t.Context(), topic, append(texts(0, "other"), want...)))
		must(t, log.Append(t.Context(), topic, nil))
		for from := range want {
			if got := readAll(t, log, topic, 2, int64(from)); !reflect.DeepEqual(got, want[from:]) {
				t.Errorf("from %d: got %#v", from, got)
			}
		}
		for partition, want := range []int64{1, 0, 3} {
			if start, end, err := log.Bounds(t.Context(), topic, partition); start != 0 || end != want || err != nil {
				t.Errorf("partition %d: bounds %d to %d, %v", partition, start, end, err)
			}
		}
	})
}

func TestLargeAppendKeepsOrderAndComesInPieces(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 2)
		var records []Record
		for i := range 30_000 {
			records = append(records, Record{Partition: i % 2, Value: fmt.Appendf(nil, "%0200d", i)})
		}
		must(t, log.Append(t.Context(), topic, records))
		for partition := range 2 {
			got := readAll(t, log, topic, partition, 0)
			if len(got) != len(records)/2 {
				t.Fatalf("got %d records", len(got))
			}
			for i, r := range got {
				if r.Offset != int64(i) || !bytes.Equal(r.Value, records[2*i+partition].Value) {
					t.Fatalf("record %d of partition %d is %s", i, partition, summary(got[i:i+1]))
				}
			}
		}
		batch, err := log.Fetch(t.Context(), topic, 0, 0, 0)
		if n := len(batch.Records); err != nil || n*200 > fetchBytes || batch.Next != int64(n) || batch.End != 15_000 {
			t.Errorf("one fetch: %d records, next %d, end %d, %v", n, batch.Next, batch.End, err)
		}
	})
}

func TestConcurrentAppendsKeepEachWritersOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		const writers, each = 8, 25
		topic := newTopic(t, log, 1)
		var group errgroup.Group
		for w := range byte(writers) {
			group.Go(func() (err error) {
				for i := byte(0); i < each && err == nil; i++ {
					err = log.Append(t.Context(), topic, []Record{{Value: []byte{w, i}}})
				}
				return err
			})
		}
		must(t, group.Wait())
		next := make([]byte, writers)
		for i, r := range readAll(t, log, topic, 0, 0) {
			if r.Offset != int64(i) || r.Value[1] != next[r.Value[0]] {
				t.Fatalf("record %d: offset %d, value %v", i, r.Offset, r.Value)
			}
			next[r.Value[0]]++
		}
		if !bytes.Equal(next, bytes.Repeat([]byte{each}, writers)) {
			t.Errorf("records of each writer: %v", next)
		}
	})
}

func TestABadRecordAppendsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 1)
		for _, test := range []struct {
			bad  Record
			want error
		}{
			{Record{Key: []byte("k"), Value: make([]byte, MaxRecordBytes)}, ErrTooLarge},
			{Record{Headers: []Header{{"h", make([]byte, maxHeaderBytes)}}}, ErrTooLarge},
			{Record{Partition: 1}, errNoPartition},
		} {
			if err := log.Append(t.Context(), topic, append(texts(0, "good"), test.bad)); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		}
		largest := Record{Value: make([]byte, MaxRecordBytes), Headers: []Header{{"", make([]byte, maxHeaderBytes-framingBytes)}}}
		must(t, log.Append(t.Context(), topic, []Record{largest, largest}))
		if got := readAll(t, log, topic, 0, 0); len(got) != 2 || !reflect.DeepEqual(got[0], largest) {
			t.Errorf("got %d records, want just the two of the largest size", len(got))
		}
	})
}

func TestFetchWaits(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 8)
		batch, err := log.Fetch(t.Context(), topic, 0, 0, 50*time.Millisecond)
		if err != nil || len(batch.Records) != 0 || batch.Next != 0 || batch.End != 0 {
			t.Fatalf("with nothing there: %+v, %v", batch, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var polls []<-chan error
		for partition := range 8 {
			polls = append(polls, inBackground(func() error {
				batch, err := log.Fetch(ctx, topic, partition, 0, time.Hour)
				if got := summary(batch.Records); err == nil && got != "0:wake" {
					return fmt.Errorf("got %q", got)
				}
				return err
			}))
		}
		time.Sleep(50 * time.Millisecond)
		must(t, log.Append(t.Context(), topic, texts(0, "wake")))
		must(t, receive(t, polls[0]))
		cancel()
		for _, poll := range polls[1:] {
			if err := receive(t, poll); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled fetch returned %v", err)
			}
		}
	})
}

func TestFetchOutOfRange(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 1)
		must(t, log.Append(t.Context(), topic, texts(0, "a")))
		for _, offset := range []int64{-1, 2} {
			_, err := log.Fetch(t.Context(), topic, 0, offset, time.Hour)
			if !errors.Is(err, ErrOutOfRange) {
				t.Errorf("offset %d: %v", offset, err)
			}
			wantError(t, err, topic, "starts at 0 and ends at 1")
		}
	})
}

func TestMissingTopicIsNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic, ctx := testenv.Name(t), t.Context()
		for _, done := range []<-chan error{
			inBackground(func() error { return log.Append(ctx, topic, texts(0, "a")) }),
			inBackground(func() error { _, err := log.Fetch(ctx, topic, 0, 0, 0); return err }),
			inBackground(func() error { _, _, err := log.Bounds(ctx, topic, 0); return err }),
			inBackground(func() error { return log.Commit(ctx, topic, topic, 0, 0) }),
			inBackground(func() error { return log.Consume(ctx, topic, topic, nil) }),
		} {
			wantError(t, receive(t, done), topic, "no such topic")
		}
	})
}

func TestEnsure(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		name, ctx := testenv.Name(t), t.Context()
		var creators errgroup.Group
		for range 4 {
			creators.Go(func() error { return log.Ensure(ctx, Topic{Name: name, Partitions: 3, Retention: time.Hour}) })
		}
		must(t, creators.Wait())
		must(t, log.Ensure(ctx, Topic{Name: name, Partitions: 1, AnyPartitions: true, Retention: time.Minute}))
		if n, err := log.Partitions(ctx, name); n != 3 || err != nil {
			t.Errorf("%d partitions, %v", n, err)
		}
		wantError(t, log.Ensure(ctx, Topic{Name: name, Partitions: 4, Retention: time.Hour}), name, "has 3 partitions, but must have 4")
		wantError(t, log.Ensure(ctx, Topic{Name: name, Partitions: 3}), name, "for ever")
		wantError(t, log.Ensure(ctx, Topic{Name: "a b", Partitions: 1}), `"a b"`)
		wantError(t, log.Ensure(ctx, Topic{Name: name}), "0 partitions")
	})
}

func TestIDAndNow(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		if id, err := log.ID(t.Context()); id == "" || err != nil {
			t.Errorf("id %q, %v", id, err)
		}
		for range 2 {
			if now, err := log.Now(t.Context()); time.Since(now).Abs() > time.Minute || err != nil {
				t.Errorf("now is %s, %v", now, err)
			}
		}
	})
}

func TestCloseEndsEveryCall(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic, ctx := newTopic(t, log, 1), t.Context()
		poll := inBackground(func() error { _, err := log.Fetch(ctx, topic, 0, 0, time.Hour); return err })
		member := join(t, log, topic)
		member.awaitClaims(t, 1)
		must(t, log.Close())
		_, now := log.Now(ctx)
		_, committed := log.Committed(ctx, topic, topic, 0)
		for i, err := range []error{receive(t, poll), receive(t, member.done), log.Append(ctx, topic, texts(0, "a")), now, committed} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("call %d: %v", i, err)
			}
		}
	})
}

package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
)

func subscribe(t *testing.T, s message.Subscriber, topic string) <-chan *message.Message {
	t.Helper()
	messages, err := s.Subscribe(t.Context(), topic)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return messages
}

func awaitCommitted(t *testing.T, log Log, topic string, partition int, want int64) {
	t.Helper()
	eventually(t, fmt.Sprint("the group has committed ", want), func() bool {
		got, _ := log.Committed(t.Context(), topic, topic, partition)
		return got == want
	})
}

func startAt(offset int64, err error) func(context.Context, string, Claim) (int64, error) {
	return func(context.Context, string, Claim) (int64, error) { return offset, err }
}

func TestPublishedMessagesArrive(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 8)
		routed, keyed, bare := message.NewMessage("id", []byte("routed")), message.NewMessage("id2", []byte("keyed")), message.NewMessage("ab", nil)
		routed.Metadata.Set("kind", "test")
		Route(routed, 7, "a")
		Route(keyed, -1, "a")
		must(t, NewPublisher(log).Publish(topic, routed.Copy(), keyed, bare))

		messages, got := subscribe(t, NewSubscriber(log, SubscriberConfig{Group: topic}), topic), map[int]string{}
		for range 3 { // none is acked, so the partitions must be read in parallel
			msg := receive(t, messages)
			partition, offset := Position(msg)
			got[partition] = fmt.Sprintf("%d %s %s %s %v", offset, Records(msg)[0].Key, msg.UUID, msg.Payload, msg.Metadata)
		}
		want := map[int]string{7: "0 a id routed map[kind:test]", 4: "0 a id2 keyed map[]", 2: "0 ab ab  map[]"}
		if !maps.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}

func TestSubscriberAwaitsAcksAndResumes(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 1)
		must(t, log.Append(t.Context(), topic, texts(0, "a", "b", "c")))
		subscriber := NewSubscriber(log, SubscriberConfig{Group: topic})
		messages := subscribe(t, subscriber, topic)
		next := func(want string) *message.Message {
			t.Helper()
			msg := receive(t, messages)
			if string(msg.Payload) != want || Replayed(msg) {
				t.Fatalf("got %q, replayed %t; want %s", msg.Payload, Replayed(msg), want)
			}
			return msg
		}
		first := next("a")
		select {
		case msg := <-messages:
			t.Fatalf("got %q before the ack", msg.Payload)
		case <-time.After(50 * time.Millisecond):
		}
		first.Nack()
		next("a").Ack()
		awaitCommitted(t, log, topic, 0, 1)
		next("b").Ack()
		unacked := next("c")
		must(t, subscriber.Close())
		receive(t, unacked.Context().Done())

		messages = subscribe(t, NewSubscriber(log, SubscriberConfig{Group: topic}), topic)
		next("c")
	})
}

func TestBatchesSplitAtTheCommittedOffset(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 1)
		must(t, log.Append(t.Context(), topic, texts(0, "a", "b", "c", "d", "e")))
		must(t, log.Commit(t.Context(), topic, topic, 0, 3))
		messages := subscribe(t, NewSubscriber(log, SubscriberConfig{Group: topic, Batch: true, Start: startAt(1, nil)}), topic)
		for _, want := range []string{"1:b 2:c true", "3:d 4:e false"} {
			msg := receive(t, messages)
			if got := fmt.Sprint(summary(Records(msg)), " ", Replayed(msg)); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			msg.Ack()
		}
		awaitCommitted(t, log, topic, 0, 5)
	})
}

func TestAReplayDoesNotMoveTheOffsetBack(t *testing.T) {
	log := newEmbedded(t, t.TempDir())
	topic := newTopic(t, log, 1)
	must(t, log.Append(t.Context(), topic, texts(0, "a", "b", "c")))
	must(t, log.Commit(t.Context(), topic, topic, 0, 3))
	subscriber := NewSubscriber(log, SubscriberConfig{Group: topic, Start: startAt(0, nil)})
	messages := subscribe(t, subscriber, topic)
	receive(t, messages).Ack()
	receive(t, messages)
	must(t, subscriber.Close())
	if got, err := log.Committed(t.Context(), topic, topic, 0); got != 3 || err != nil {
		t.Errorf("committed %d, %v", got, err)
	}
}

func TestALostClaimEndsItsContexts(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 2)
		must(t, log.Append(t.Context(), topic, texts(0, "a")))
		started := make(chan context.Context, 8)
		messages := subscribe(t, NewSubscriber(log, SubscriberConfig{
			Group: topic,
			Start: func(ctx context.Context, _ string, claim Claim) (int64, error) {
				if claim.Partition == 0 {
					started <- ctx
				}
				return -1, nil
			},
		}), topic)
		msg := receive(t, messages)
		join(t, log, topic, prefer(0))
		receive(t, receive(t, started).Done())
		receive(t, msg.Context().Done())
		msg.Ack() // a handler that finishes late still counts
		awaitCommitted(t, log, topic, 0, 1)
	})
}

func TestAFatalErrorStopsTheRouter(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic, broken := newTopic(t, log, 2), errors.New("broken")
		for want, config := range map[error]SubscriberConfig{
			broken:        {Group: topic, Start: startAt(0, broken)},
			ErrOutOfRange: {Group: topic, Start: startAt(5, nil)},
		} {
			subscriber := NewSubscriber(log, config)
			router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
			must(t, err)
			router.AddConsumerHandler("handler", topic, subscriber, func(*message.Message) error { return nil })
			must(t, receive(t, inBackground(func() error { return router.Run(t.Context()) })))
			if err := subscriber.Close(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}

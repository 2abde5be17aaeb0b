package streams

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
)

// testMember is in the group that has its topic's name, and holds what it is given.
type testMember struct {
	stop context.CancelFunc
	done <-chan error

	mu     sync.Mutex
	claims map[int]Claim
	runs   int // how many have started
}

func join(t *testing.T, log Log, topic string, options ...ConsumeOption) *testMember {
	ctx, stop := context.WithCancel(t.Context())
	m := &testMember{stop: stop, claims: map[int]Claim{}}
	m.done = inBackground(func() error {
		return log.Consume(ctx, topic, topic, func(ctx context.Context, claim Claim) error {
			m.mu.Lock()
			_, twice := m.claims[claim.Partition]
			m.claims[claim.Partition] = claim
			m.runs++
			m.mu.Unlock()
			if twice {
				return errors.New("two runs on one partition")
			}
			<-ctx.Done()
			time.Sleep(20 * time.Millisecond) // a slow way out
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.claims, claim.Partition)
			return errors.New("an error after the claim's end does not count")
		}, options...)
	})
	return m
}

func (m *testMember) awaitClaims(t *testing.T, n int) (claims map[int]Claim) {
	t.Helper()
	eventually(t, "the member has its share", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		claims = maps.Clone(m.claims)
		return len(claims) == n
	})
	return claims
}

func TestMembersShareAndTakeOver(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 4)
		first := join(t, log, topic)
		alone := first.awaitClaims(t, 4)
		for partition, claim := range alone {
			if claim.Committed != -1 {
				t.Errorf("a new group has offset %d", claim.Committed)
			}
			must(t, claim.Commit(t.Context(), int64(partition)))
		}

		second := join(t, log, topic)
		shared := second.awaitClaims(t, 2)
		moved := slices.Sorted(maps.Keys(shared))[0]
		maps.Copy(shared, first.awaitClaims(t, 2))
		if len(shared) != 4 {
			t.Fatalf("two members hold %d different partitions", len(shared))
		}
		if err := alone[moved].Commit(t.Context(), 99); err == nil {
			t.Error("a lost claim committed")
		}

		first.stop()
		must(t, receive(t, first.done))
		for partition, claim := range second.awaitClaims(t, 4) {
			if claim.Committed != int64(partition) {
				t.Errorf("partition %d was taken over at %d", partition, claim.Committed)
			}
		}
		second.stop()
		must(t, receive(t, second.done))
	})
}

func TestARunsErrorEndsConsume(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic, broken := newTopic(t, log, 3), errors.New("broken")
		err := receive(t, inBackground(func() error {
			return log.Consume(t.Context(), topic, topic, func(ctx context.Context, claim Claim) error {
				switch claim.Partition {
				case 0:
					return nil // finishing early disturbs nobody
				case 1:
					_ = pause.For(ctx, 50*time.Millisecond)
					return broken
				}
				<-ctx.Done()
				return ctx.Err()
			})
		}))
		if !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCommitWithoutJoining(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 2)
		must(t, log.Commit(t.Context(), topic, topic, 1, 7))
		for _, test := range []struct {
			group     string
			partition int
			want      int64
		}{{topic, 1, 7}, {topic, 0, -1}, {topic + "x", 1, -1}} {
			if got, err := log.Committed(t.Context(), test.group, topic, test.partition); got != test.want || err != nil {
				t.Errorf("%+v: got %d, %v", test, got, err)
			}
		}
	})
}

func TestMembersAreListed(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 4)
		if members, err := log.Members(t.Context(), topic); len(members) != 0 || err != nil {
			t.Fatalf("a group that nobody has joined has %v, %v", members, err)
		}
		first, second := join(t, log, topic), join(t, log, topic)
		first.awaitClaims(t, 2)
		second.awaitClaims(t, 2)
		members, err := log.Members(t.Context(), topic)
		must(t, err)
		var all []int
		for _, m := range members {
			if all = append(all, m.Partitions...); m.Label != testLabel || len(m.Partitions) != 2 {
				t.Errorf("got %+v", m)
			}
		}
		if slices.Sort(all); !slices.Equal(all, []int{0, 1, 2, 3}) {
			t.Errorf("got %+v", members)
		}
	})
}

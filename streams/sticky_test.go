package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/memvigil/memvigil/testenv"
)

func prefer(partitions ...int) ConsumeOption { return Prefer(func() []int { return partitions }) }

// settle waits until the members hold all partitions in even shares, and
// returns how many runs they have ever started.
func settle(t *testing.T, partitions int, members ...*testMember) (runs int) {
	t.Helper()
	eventually(t, "the shares are even", func() bool {
		held, sizes := map[int]Claim{}, []int{}
		runs = 0
		for _, m := range members {
			m.mu.Lock()
			defer m.mu.Unlock()
			maps.Copy(held, m.claims)
			sizes, runs = append(sizes, len(m.claims)), runs+m.runs
		}
		return len(held) == partitions && slices.Max(sizes) == (partitions+len(members)-1)/len(members) && slices.Min(sizes) == partitions/len(members)
	})
	return runs
}

func TestOnlyWhatMustMoveIsDisturbed(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 12)
		want := func(step string, runs int, members ...*testMember) {
			t.Helper()
			if got := settle(t, 12, members...); got != runs {
				t.Fatalf("after %s, the members have started %d runs, want %d", step, got, runs)
			}
		}
		a := join(t, log, topic)
		want("the first join", 12, a)
		b := join(t, log, topic)
		want("the second", 12+6, a, b)
		c := join(t, log, topic)
		want("the third", 12+6+4, a, b, c)

		had := slices.Sorted(maps.Keys(b.awaitClaims(t, 4)))
		b.stop()
		must(t, receive(t, b.done))
		want("a leave", 12+4+4, a, c)
		b = join(t, log, topic, prefer(had...))
		want("a restart", 12+4+4+4, a, b, c)
		if got := slices.Sorted(maps.Keys(b.awaitClaims(t, 4))); !slices.Equal(got, had) {
			t.Errorf("it has state for %v, and got %v", had, got)
		}
		for _, claim := range a.awaitClaims(t, 4) {
			must(t, claim.Commit(t.Context(), 1)) // from the first generation
		}
	})
}

func awaitMembers(t *testing.T, log Log, group string, shares ...int) {
	t.Helper()
	eventually(t, fmt.Sprint("the group's shares are ", shares), func() bool {
		members, _ := log.Members(t.Context(), group)
		var got []int
		for _, m := range members {
			got = append(got, len(m.Partitions))
		}
		slices.Sort(got)
		return slices.Equal(got, shares)
	})
}

func TestAJoinDoesNotUnseatTheElected(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic := newTopic(t, log, 1)
		elected := join(t, log, topic)
		elected.awaitClaims(t, 1)
		second, third := join(t, log, topic, prefer(0)), join(t, log, topic, prefer(0))
		awaitMembers(t, log, topic, 0, 0, 1)
		if runs := settle(t, 1, elected, second, third); runs != 1 {
			t.Errorf("%d runs", runs)
		}
	})
}

func TestNewPartitionsAreDealtOut(t *testing.T) {
	t.Parallel()
	k := sharedKafka(t)
	topic := newTopic(t, k, 1)
	m := join(t, k, topic)
	m.awaitClaims(t, 1)
	_, err := k.client.CreatePartitions(t.Context(), &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: topic, Count: 3}}})
	must(t, err)
	eventually(t, "the cache has them", func() bool {
		k.reset()
		n, _ := k.Partitions(t.Context(), topic)
		return n == 3
	})
	if runs := settle(t, 3, m); runs != 3 {
		t.Errorf("%d runs", runs)
	}
}

const (
	memberVariable = "MEMVIGIL_TEST_MEMBER"
	shortSession   = 3 * time.Second
)

// beMember is another process in a group. It tells of each run's start and end in the topic.
func beMember(brokers, topic string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*hang)
	defer cancel()
	log, err := OpenKafka(ctx, KafkaConfig{Brokers: strings.Split(brokers, ","), SessionTimeout: shortSession})
	if err != nil {
		return err
	}
	return log.Consume(ctx, topic, topic, func(claimed context.Context, claim Claim) error {
		err := log.Append(ctx, topic, texts(claim.Partition, "start"))
		<-claimed.Done()
		return errors.Join(err, log.Append(ctx, topic, texts(claim.Partition, fmt.Sprint("end,committed=", claim.Commit(ctx, 9) == nil))))
	})
}

func TestAPausedProcessEndsItsRunsAndRejoins(t *testing.T) {
	t.Parallel()
	log := sharedKafka(t)
	topic := newTopic(t, log, 2)
	steady := join(t, log, topic)
	steady.awaitClaims(t, 2)
	other := exec.CommandContext(t.Context(), os.Args[0])
	other.Env = append(os.Environ(), memberVariable+"="+strings.Join(testenv.Kafka(t), ",")+" "+topic)
	must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() })
	theirs := 1 - slices.Collect(maps.Keys(steady.awaitClaims(t, 1)))[0]
	told := func(want string) {
		t.Helper()
		eventually(t, "it has told "+want, func() bool { return summary(readAll(t, log, topic, theirs, 0)) == want })
	}
	told("0:start")

	must(t, other.Process.Signal(syscall.SIGSTOP))
	// This deal waits for the paused one, and the steady member's run goes on meanwhile.
	late := join(t, log, topic)
	if runs := settle(t, 2, steady, late); runs != 3 {
		t.Errorf("%d runs, want the first two and the one taken over", runs)
	}
	must(t, other.Process.Signal(syscall.SIGCONT))
	told("0:start 1:end,committed=false")
	awaitMembers(t, log, topic, 0, 1, 1)
	if runs := settle(t, 2, steady, late); runs != 3 {
		t.Errorf("%d runs: the zombie took its partition back", runs)
	}
	late.stop()
	told("0:start 1:end,committed=false 2:start")
}

package streams

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	// heartbeatEvery is also how late a member hears of a rebalance.
	heartbeatEvery = 300 * time.Millisecond
	// rebalanceTimeout is how long the group waits for a member's runs to return.
	rebalanceTimeout = 30 * time.Second
	rejoinPause      = 250 * time.Millisecond
	// leaveWait limits a stop: kafka-go cannot interrupt a join, which may be
	// waiting for a dead member's session to run out.
	leaveWait = 2 * time.Second
)

func (k *kafkaLog) Consume(ctx context.Context, group, topic string, run func(context.Context, Claim) error, _ ...ConsumeOption) error {
	live, cancel := either(ctx, k.life)
	defer cancel()
	// Joining for a missing topic could have the broker create it, wrongly.
	if _, err := rideOut(live, topic, func() (int, error) { return k.Partitions(live, topic) }); live.Err() == nil {
		if err == nil {
			err = k.consume(live, group, topic, run)
		}
		if err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		return ErrClosed
	}
	return nil
}

func (k *kafkaLog) consume(ctx context.Context, group, topic string, run func(context.Context, Claim) error) error {
	member, err := kafka.NewConsumerGroup(k.groupConfig(group, topic))
	if err != nil {
		return fmt.Errorf("join group %s: %w", group, err)
	}
	defer leave(member)
	failingSince := time.Now()
	for ctx.Err() == nil {
		generation, err := member.Next(ctx)
		switch {
		case err == nil:
			if err := runKafkaGeneration(ctx, generation, topic, run); err != nil {
				return err
			}
			failingSince = time.Now()
		case isAny(err, kafka.GroupAuthorizationFailed, kafka.TopicAuthorizationFailed, kafka.InvalidGroupId,
			kafka.InvalidSessionTimeout, kafka.InconsistentGroupProtocol):
			return fmt.Errorf("join group %s: %w", group, err)
		case ctx.Err() == nil && time.Since(failingSince) > patience:
			slog.Warn("cannot join the group; still trying", "group", group, "error", err)
			failingSince = time.Now()
		}
	}
	return nil
}

func (k *kafkaLog) groupConfig(group, topic string) kafka.ConsumerGroupConfig {
	return kafka.ConsumerGroupConfig{
		ID:                     group,
		Brokers:                k.config.Brokers,
		Topics:                 []string{topic},
		Dialer:                 &kafka.Dialer{ClientID: labelPrefix + k.config.Label, Timeout: dialTimeout, TLS: k.config.TLS, SASLMechanism: k.transport.SASL},
		GroupBalancers:         []kafka.GroupBalancer{kafka.RoundRobinGroupBalancer{}},
		HeartbeatInterval:      min(heartbeatEvery, k.config.SessionTimeout/3),
		SessionTimeout:         k.config.SessionTimeout,
		RebalanceTimeout:       rebalanceTimeout,
		JoinGroupBackoff:       rejoinPause,
		Timeout:                attemptTimeout,
		StartOffset:            kafka.FirstOffset,
		WatchPartitionChanges:  true,
		PartitionWatchInterval: maxPoll,
	}
}

func leave(member *kafka.ConsumerGroup) {
	left, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		_ = member.Close() // never fails
	}()
	sleep(left, leaveWait)
}

// runKafkaGeneration starts one function for all claims: the generation ends
// when any that it started returns, and the member rejoins when all have.
func runKafkaGeneration(ctx context.Context, generation *kafka.Generation, topic string, run func(context.Context, Claim) error) error {
	result := make(chan error, 1)
	generation.Start(func(current context.Context) {
		ctx, end := either(ctx, current)
		defer end()
		c := &committer{generation: generation, end: end, turn: make(chan struct{}, 1)}
		var claims []Claim
		for _, assigned := range generation.Assignments[topic] {
			commit := func(ctx context.Context, next int64) error {
				return c.commit(ctx, map[string]map[int]int64{topic: {assigned.ID: next}})
			}
			claims = append(claims, Claim{Partition: assigned.ID, Committed: max(assigned.Offset, -1), Commit: commit})
		}
		result <- runClaims(ctx, claims, run)
	})
	return <-result
}

type committer struct {
	generation *kafka.Generation
	end        context.CancelFunc
	// turn admits one commit at a time: they share a connection, on which
	// kafka-go's callers spin while the next response is another's.
	turn chan struct{}
}

// commit ends the claims if its failure shows that the generation is over. A run
// that then returns the error has lost its claim, and does not stop Consume.
func (c *committer) commit(ctx context.Context, offsets map[string]map[int]int64) error {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		done <- c.generation.CommitOffsets(offsets)
		<-c.turn
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err == nil {
			return nil
		}
		if retriable(err) || isAny(err, kafka.RebalanceInProgress, kafka.IllegalGeneration, kafka.UnknownMemberId) {
			c.end()
		}
		return fmt.Errorf("commit for group %s: %w", c.generation.GroupID, err)
	}
}

func (k *kafkaLog) Committed(ctx context.Context, group, topic string, partition int) (offset int64, err error) {
	err = k.retry(ctx, 0, func(ctx context.Context) error {
		if err := k.locate(ctx, topic, partition); err != nil {
			return err
		}
		response, err := k.client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group, Topics: map[string][]int{topic: {partition}}})
		switch {
		case err != nil:
			return err
		case response.Error != nil:
			return response.Error
		case len(response.Topics[topic]) != 1:
			return protocol.ErrNoPartition
		}
		offset = response.Topics[topic][0].CommittedOffset
		return response.Topics[topic][0].Error
	})
	if err != nil {
		return -1, fmt.Errorf("offset of group %s on %s: %w", group, topic, err)
	}
	return offset, nil
}

func (k *kafkaLog) Commit(ctx context.Context, group, topic string, partition int, next int64) error {
	err := k.retry(ctx, 0, func(ctx context.Context) error {
		if err := k.locate(ctx, topic, partition); err != nil {
			return err
		}
		response, err := k.client.OffsetCommit(ctx, &kafka.OffsetCommitRequest{
			GroupID:      group,
			GenerationID: -1, // not a member
			Topics:       map[string][]kafka.OffsetCommit{topic: {{Partition: partition, Offset: next}}},
		})
		if err != nil {
			return err
		}
		if len(response.Topics[topic]) != 1 {
			return protocol.ErrNoPartition
		}
		return response.Topics[topic][0].Error
	})
	if err != nil {
		return fmt.Errorf("commit for group %s on %s: %w", group, topic, err)
	}
	return nil
}

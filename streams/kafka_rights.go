package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

// Right is leave to do one thing to one topic or group, in the words of Kafka's ACLs.
type Right struct {
	Operation string
	// On is OnTopic or OnGroup.
	On   string
	Name string
}

// What a right is on, and the operations. Read, Write and Delete include Describe.
const (
	OnTopic = "topic"
	OnGroup = "group"

	Read            = "Read"
	Write           = "Write"
	Create          = "Create"
	Delete          = "Delete"
	Describe        = "Describe"
	DescribeConfigs = "DescribeConfigs"
)

const (
	// denialLasts is how long Denied tells of a call that nobody tries again.
	denialLasts = time.Minute
	// rightsVersion is the first of Metadata to list a login's rights. Kafka has it since 2.3.
	rightsVersion = 8
)

var operationBits = map[string]kafka.ACLOperationType{
	Read: kafka.ACLOperationTypeRead, Write: kafka.ACLOperationTypeWrite, Create: kafka.ACLOperationTypeCreate,
	Delete: kafka.ACLOperationTypeDelete, Describe: kafka.ACLOperationTypeDescribe, DescribeConfigs: kafka.ACLOperationTypeDescribeConfigs,
}

func (r Right) denied() error {
	return fmt.Errorf("%w: this Kafka login lacks %s on %s %s", ErrDenied, r.Operation, r.On, r.Name)
}

// needs names the right, of those that a call used, for want of which it failed.
func (k *kafkaLog) needs(err error, rights ...Right) error {
	for _, r := range rights {
		switch {
		case err == nil:
			k.denials.Delete(r)
		case r.On == OnTopic && errors.Is(err, kafka.TopicAuthorizationFailed), r.On == OnGroup && errors.Is(err, kafka.GroupAuthorizationFailed):
			if last, had := k.denials.Swap(r, time.Now()); !had || time.Since(last.(time.Time)) > denialLasts {
				slog.Error("Kafka denies a right", "operation", r.Operation, r.On, r.Name)
			}
			return r.denied()
		}
	}
	return err
}

// Denied names the rights that a log was refused in the last minute, and has
// not used since. It is for a check of health: callers may be trying in silence.
func Denied(log Log) error {
	var denied []error
	if k, ok := log.(*kafkaLog); ok {
		for right, when := range k.denials.Range {
			if time.Since(when.(time.Time)) < denialLasts {
				denied = append(denied, right.(Right).denied())
			}
		}
	}
	slices.SortFunc(denied, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(denied...)
}

// CheckRights names each of the rights on topics that a log lacks, without using
// any. It passes over groups, missing topics, and what the broker does not tell.
func CheckRights(ctx context.Context, log Log, rights []Right) error {
	k, ok := log.(*kafkaLog)
	if !ok {
		return nil
	}
	var denied []error
	granted := map[string]int32{}
	for _, r := range rights {
		if r.On != OnTopic {
			continue
		}
		if _, asked := granted[r.Name]; !asked {
			var err error
			if granted[r.Name], err = k.granted(ctx, r.Name); err != nil {
				return fmt.Errorf("check the rights on topic %s: %w", r.Name, err)
			}
		}
		if granted[r.Name]&(1<<operationBits[r.Operation]) == 0 {
			denied = append(denied, r.denied())
		}
	}
	return errors.Join(denied...)
}

// granted has a bit for each operation that is not known to be denied.
func (k *kafkaLog) granted(ctx context.Context, topic string) (bits int32, err error) {
	err = k.retry(ctx, 0, func(ctx context.Context) (err error) {
		if bits, err = k.describe(ctx, topic); errors.Is(err, ErrNoTopic) {
			return nil
		}
		return err
	})
	switch {
	case errors.Is(err, kafka.TopicAuthorizationFailed):
		return 0, nil
	case bits <= 0:
		return math.MaxInt32, err
	}
	return bits, err
}

// absent says why a topic is not in the cache, which has only those that this login may see.
func (k *kafkaLog) absent(ctx context.Context, topic string) error {
	if _, err := k.describe(ctx, topic); errors.Is(err, kafka.TopicAuthorizationFailed) {
		return err
	}
	return ErrNoTopic
}

// describe asks a broker about a topic. granted has a bit for each operation
// that is allowed, and is not positive if the broker does not tell.
func (k *kafkaLog) describe(ctx context.Context, topic string) (granted int32, err error) {
	response, err := exchange(ctx, k.client, rightsVersion, &metadata.Request{TopicNames: []string{topic}, IncludeTopicAuthorizedOperations: true})
	if err != nil {
		return 0, err
	}
	topics := response.(*metadata.Response).Topics
	if len(topics) != 1 || kafka.Error(topics[0].ErrorCode) == kafka.UnknownTopicOrPartition {
		return 0, ErrNoTopic
	}
	return topics[0].TopicAuthorizedOperations, brokerError(topics[0].ErrorCode)
}

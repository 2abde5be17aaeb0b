package streams

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

const (
	// patience is how long a call waits for a log that is unavailable.
	patience = 10 * time.Second
	// fetchBytes is roughly the most that one Fetch returns. A first record
	// that is larger still comes whole.
	fetchBytes = 1 << 20
	// maxPartitions limits the count that a topic is created with.
	maxPartitions = 4096
	// maxHeaderBytes limits a record's headers, so that with MaxRecordBytes it
	// stays under a broker's default limit.
	maxHeaderBytes = 64 << 10
	// framingBytes is the most that Kafka adds to a record, or to a header.
	framingBytes = 32
)

var (
	errNoPartition = errors.New("no such partition")
	errDamaged     = errors.New("the log is damaged")

	topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
)

// validate refuses what Kafka would, so that both back ends take the same topics.
func (t Topic) validate() error {
	switch {
	case !topicName.MatchString(t.Name) || t.Name == "." || t.Name == "..":
		return fmt.Errorf("topic %q: a name is 1 to 249 letters, digits, dots, underscores and hyphens", t.Name)
	case t.Partitions < 1 || t.Partitions > maxPartitions:
		return fmt.Errorf("topic %s: %d partitions is not between 1 and %d", t.Name, t.Partitions, maxPartitions)
	case t.Retention < 0:
		return fmt.Errorf("topic %s: retention %s is negative", t.Name, t.Retention)
	}
	return nil
}

func (t Topic) forEver() bool { return t.Retention == 0 && !t.Trimmed }

func (t Topic) checkPartitions(have int) error {
	if t.AnyPartitions || have == t.Partitions {
		return nil
	}
	return fmt.Errorf("topic %s has %d partitions, but must have %d: "+
		"use the count that it was created with, or another topic prefix", t.Name, have, t.Partitions)
}

func checkPartition(partition, partitions int) error {
	if partition < 0 || partition >= partitions {
		return fmt.Errorf("%w: %d, of %d", errNoPartition, partition, partitions)
	}
	return nil
}

// checkRecords runs before any write, so that a bad record appends nothing.
func checkRecords(records []Record, partitions int) error {
	for i := range records {
		r := &records[i]
		if err := checkPartition(r.Partition, partitions); err != nil {
			return err
		}
		if n := len(r.Key) + len(r.Value); n > MaxRecordBytes {
			return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, n, MaxRecordBytes)
		}
		if n := r.headerBytes(); n > maxHeaderBytes {
			return fmt.Errorf("%w: %d bytes of headers, and the limit is %d", ErrTooLarge, n, maxHeaderBytes)
		}
	}
	return nil
}

func (r *Record) headerBytes() (n int) {
	for _, h := range r.Headers {
		n += framingBytes + len(h.Key) + len(h.Value)
	}
	return n
}

// size is an upper bound on a record's encoded size.
func (r *Record) size() int {
	return framingBytes + len(r.Key) + len(r.Value) + r.headerBytes()
}

func outOfRange(offset, start, end int64) error {
	return fmt.Errorf("%w: %d, when the partition starts at %d and ends at %d", ErrOutOfRange, offset, start, end)
}

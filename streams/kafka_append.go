package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"
	"golang.org/x/sync/errgroup"
)

const (
	// batchBytes limits one partition's batch. It is under a broker's default
	// limit, and holds the largest record with its headers.
	batchBytes = 990_000
	// roundBytes is the size at which a round takes no more partitions.
	roundBytes = 8 << 20
	// replicationTimeout lets the broker answer before the attempt times out.
	replicationTimeout = attemptTimeout - time.Second
)

// chunk is one partition's batch, encoded. It is a copy, because the transport
// may still be sending after the caller has given up and reused its buffers.
type chunk struct {
	partition  int
	encoded    []byte
	acked      bool
	appendedAt int64 // the broker's time in milliseconds, or -1
}

// Append goes in rounds. A round has at most one chunk of each partition, and
// is acknowledged before the next begins, which keeps each partition's order.
func (k *kafkaLog) Append(ctx context.Context, topic string, records []Record) error {
	err := k.retry(ctx, 0, func(ctx context.Context) error {
		layout, err := k.layout(ctx, topic)
		if err != nil {
			return err
		}
		return checkRecords(records, len(layout))
	})
	if err == nil {
		err = k.share(ctx, topic, records, func(ctx context.Context, records []Record) error {
			return k.drain(ctx, topic, records)
		})
	}
	if err = k.needs(err, Right{Write, OnTopic, topic}); err != nil {
		return fmt.Errorf("append to %s: %w", topic, err)
	}
	return nil
}

func (k *kafkaLog) drain(ctx context.Context, topic string, records []Record) error {
	var queues [][]*Record
	for i := range records {
		p := records[i].Partition
		queues = append(queues, make([][]*Record, max(0, p+1-len(queues)))...)
		queues[p] = append(queues[p], &records[i])
	}
	for {
		var round []*chunk
		size := 0
		for p, queue := range queues {
			if len(queue) == 0 || size >= roundBytes {
				continue
			}
			c, rest, err := nextChunk(queue)
			if err != nil {
				return err
			}
			round, queues[p], size = append(round, c), rest, size+len(c.encoded)
		}
		if len(round) == 0 {
			return nil
		}
		if err := k.produce(ctx, topic, round); err != nil {
			return err
		}
	}
}

// nextChunk encodes as many records from the front of queue as fit in a batch.
func nextChunk(queue []*Record) (c *chunk, rest []*Record, err error) {
	var batch []protocol.Record
	size := batchHeaderBytes
	for _, r := range queue {
		if len(batch) > 0 && size+r.size() > batchBytes {
			break
		}
		size += r.size()
		record := protocol.Record{Key: protocol.NewBytes(r.Key), Value: protocol.NewBytes(r.Value)}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, protocol.Header(h))
		}
		batch = append(batch, record)
	}
	encoded := bytes.NewBuffer(make([]byte, 0, size))
	set := protocol.RecordSet{Version: batchVersion, Records: protocol.NewRecordReader(batch...)}
	_, err = set.WriteTo(encoded)
	return &chunk{partition: queue[0].Partition, encoded: encoded.Bytes()}, queue[len(batch):], err
}

// produce sends a round as one request to each leader, in parallel.
func (k *kafkaLog) produce(ctx context.Context, topic string, round []*chunk) error {
	return k.retry(ctx, 0, func(ctx context.Context) error {
		layout, err := k.layout(ctx, topic)
		if err != nil {
			return err
		}
		byLeader := map[int32][]*chunk{}
		for _, c := range round {
			if err := checkPartition(c.partition, len(layout)); err != nil {
				return err
			}
			if leader := layout[c.partition].LeaderID; !c.acked {
				byLeader[leader] = append(byLeader[leader], c)
			}
		}
		var requests errgroup.Group
		for _, chunks := range byLeader {
			requests.Go(func() error { return k.send(ctx, topic, chunks) })
		}
		return requests.Wait()
	})
}

func (k *kafkaLog) send(ctx context.Context, topic string, chunks []*chunk) error {
	request := rawproduce.RequestTopic{Topic: topic}
	awaited := map[int32]*chunk{}
	for _, c := range chunks {
		awaited[int32(c.partition)] = c
		request.Partitions = append(request.Partitions, rawproduce.RequestPartition{
			Partition: int32(c.partition),
			RecordSet: protocol.RawRecordSet{Reader: bytes.NewReader(c.encoded)},
		})
	}
	response, err := k.transport.RoundTrip(ctx, k.client.Addr, &rawproduce.Request{
		Acks:    int16(kafka.RequireAll),
		Timeout: int32(replicationTimeout.Milliseconds()),
		Topics:  []rawproduce.RequestTopic{request},
	})
	if err != nil {
		return err
	}
	for _, t := range response.(*produce.Response).Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 {
				err = fmt.Errorf("partition %d: %w", p.Partition, kafka.Error(p.ErrorCode))
			} else if c := awaited[p.Partition]; c != nil {
				c.acked, c.appendedAt = true, p.LogAppendTime
				delete(awaited, p.Partition)
			}
		}
	}
	if err == nil && len(awaited) > 0 {
		return errors.New("the broker's answer leaves out a partition")
	}
	return err
}

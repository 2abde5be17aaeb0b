package e2e

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// conductor writes to the events topic as ingest would, but by a clock of its own.
type conductor struct {
	*deployment
	log   streams.Log
	clock schemas.Time
	seq   int64
	// size is how many records the events topic had when last looked at.
	size int64
	// answered is how far each partition of answers has been read.
	answered [partitions]int64
}

// play runs the scripts in step. As in a replayed file, all that a line's time
// makes due is done before the line, and all that it causes before the next.
func (c *conductor) play(scripts []*script) {
	for {
		var next schemas.Time
		for _, s := range scripts {
			if len(s.lines) > 0 && (next == 0 || s.lines[0].Stamp.Appended < next) {
				next = s.lines[0].Stamp.Appended
			}
		}
		if next == 0 {
			return
		}
		c.clock = next
		c.settle(nil)
		var records []streams.Record
		for _, s := range scripts {
			if len(s.lines) > 0 && s.lines[0].Stamp.Appended == next {
				records, s.lines = append(records, c.records(s.lines[0])...), s.lines[1:]
			}
		}
		c.settle(records)
	}
}

func (c *conductor) records(e *schemas.Event) (records []streams.Record) {
	if !e.Type.Keyed() {
		c.seq++
		e.Stamp.Seq = c.seq
	}
	value, err := schemas.Encode(e)
	must(c.t, err)
	if e.Type.Keyed() {
		return []streams.Record{{Partition: streams.PartitionOf(e.Key, partitions), Key: []byte(e.Key), Value: value}}
	}
	for partition := range partitions {
		records = append(records, streams.Record{Partition: partition, Value: value})
	}
	return records
}

// settle appends records, and returns when the detectors have nothing left to do.
//
// A worker publishes feedback before answers, so after one quiet round none is
// on its way. A worker with an unfinished job appends a tick before it fetches
// again, so after a second quiet round there is no such job either.
func (c *conductor) settle(records []streams.Record) {
	deadline := time.Now().Add(patience)
	for quiet := 0; quiet < 2; records = nil {
		if quiet++; !c.round(records, deadline) {
			quiet = 0
		}
	}
}

// round appends records and then a read on each partition, and awaits the
// answers. It reports whether it was quiet: the detectors appended nothing.
func (c *conductor) round(records []streams.Record, deadline time.Time) bool {
	ctx, events, ticket := c.t.Context(), c.prefix+topology.Events, rand.Text()
	for partition := range partitions {
		records = append(records, c.records(&schemas.Event{
			Type: schemas.TypeRead, Store: "probe", Key: keyOn(partition, "probe"), Absent: true,
			Stamp: schemas.Stamp{Appended: c.clock, Ticket: ticket},
		})...)
	}
	must(c.t, c.log.Append(ctx, events, records))
	for partition := range partitions {
		c.awaitAnswer(partition, ticket, deadline)
	}
	expected := c.size + int64(len(records))
	c.size = 0
	for partition := range partitions {
		_, end, err := c.log.Bounds(ctx, events, partition)
		must(c.t, err)
		c.size += end
	}
	return c.size == expected
}

func (c *conductor) awaitAnswer(partition int, ticket string, deadline time.Time) {
	for time.Now().Before(deadline) {
		batch, err := c.log.Fetch(c.t.Context(), c.prefix+topology.Answers, partition, c.answered[partition], time.Second)
		must(c.t, err)
		c.answered[partition] = batch.Next
		for _, record := range batch.Records {
			answer, err := schemas.DecodeAs[*schemas.Answer](record.Value)
			if must(c.t, err); answer.Ticket == ticket {
				return
			}
		}
	}
	c.t.Fatalf("timed out waiting until partition %d settles at %s", partition, c.clock)
}

// keyOn returns a key that begins with name and belongs to that partition.
func keyOn(partition int, name string) string {
	for n := 0; ; n++ {
		if key := fmt.Sprint(name, "/", n); streams.PartitionOf(key, partitions) == partition {
			return key
		}
	}
}

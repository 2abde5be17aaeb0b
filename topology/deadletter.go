package topology

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const maxCauseBytes = 2 << 10

// DeadLetter records that a record of topic, by its full name, could not be
// used. The cause must not quote the record.
func (t Topology) DeadLetter(ctx context.Context, topic string, partition int, offset int64, cause error) error {
	text := cause.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxCauseBytes)], "")
	value, err := schemas.Encode(&schemas.DeadLetter{
		At: schemas.TimeOf(time.Now()), Topic: topic, Partition: int32(partition), Offset: offset, Cause: text,
	})
	if err != nil {
		return err
	}
	slog.Warn("dead letter", "topic", topic, "partition", partition, "offset", offset, "cause", text)
	return t.Log.Append(ctx, t.Name(DeadLetters), []streams.Record{{Key: []byte(topic), Value: value}})
}

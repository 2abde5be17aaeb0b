// Package feeds is what ingest processes share through the topic of that name:
// who holds each feed, how far it has come, and requests to its holder.
package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const format = 1

// ErrNewer means that only an upgrade can go on from what is on the topic.
var ErrNewer = errors.New("a newer memvigil wrote it")

// record is a claim, a save if it has a state, or a pulse. Its key is its lane's name.
type record struct {
	Format int   `json:"format"`
	Term   int64 `json:"term"`
	// Seen is an offset before which the lane has no later term. It lets a reader begin near the tail.
	Seen  int64           `json:"seen,omitempty"`
	At    time.Time       `json:"at"`
	State json.RawMessage `json:"state,omitempty"`
	// Ready is a pulse's: whether the feed is delivering.
	Ready *bool `json:"ready,omitempty"`
}

// decode gives a record of no term for one that is damaged.
func decode(topic string, r streams.Record) (record, error) {
	var v record
	err := json.Unmarshal(r.Value, &v)
	if v.Format > format {
		return v, fmt.Errorf("offset %d of %s has format %d, and this memvigil reads %d: %w, so upgrade this process",
			r.Offset, topic, v.Format, format, ErrNewer)
	}
	if err != nil || v.Format == 0 {
		return record{}, nil
	}
	return v, nil
}

func write(ctx context.Context, t topology.Topology, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.Log.Append(ctx, t.Name(topology.Feeds), []streams.Record{{Key: []byte(key), Value: text}})
}

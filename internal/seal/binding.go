package seal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// ErrMismatch marks a log that was begun with another secret, or whose record of it cannot be read.
var ErrMismatch = errors.New("the secret does not fit the log")

const newLog = "begin a new log, with an empty data folder and on Kafka another topic_prefix"

// binding is a record of the seal topic. Only the first counts.
type binding struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"fingerprint"`
	Names       bool   `json:"names"`
}

func (k *Key) binding() binding { return binding{format, k.Fingerprint(), k.HidesNames()} }

func (b binding) encode() []byte { return must(json.Marshal(b)) }

func (b binding) String() string {
	if b.Fingerprint == "" {
		return "no secret key"
	}
	return fmt.Sprintf("the secret key %.32q and names: %t", b.Fingerprint, b.Names)
}

// Bind makes k the key of a log that has not begun, and refuses a log that was
// begun with another. Under the wrong key every hash would look tampered with.
func (k *Key) Bind(ctx context.Context, t topology.Topology) error {
	for {
		first, recorded, err := bindingOf(ctx, t)
		switch {
		case err != nil:
			return err
		case recorded:
			return k.fits(*first)
		case first == nil:
			first = new(k.binding())
		}
		// Another process may be doing the same, so what counts is read back.
		if err := t.Log.Append(ctx, t.Name(topology.Seal), []streams.Record{{Value: first.encode()}}); err != nil {
			return fmt.Errorf("append to %s: %w", t.Name(topology.Seal), err)
		}
	}
}

// Check is Bind that writes nothing. It reports whether the log has begun.
func (k *Key) Check(ctx context.Context, t topology.Topology) (begun bool, _ error) {
	first, _, err := bindingOf(ctx, t)
	if err != nil || first == nil {
		return false, err
	}
	return true, k.fits(*first)
}

func (k *Key) fits(begun binding) error {
	way := ""
	switch {
	case begun == k.binding():
		return nil
	case begun.Fingerprint == "":
		way = "take the secret section out"
	case begun.Fingerprint == k.Fingerprint():
		way = fmt.Sprintf("set secret.names to %t", begun.Names)
	default:
		way = fmt.Sprintf("set secret.key_file to the file with that key, and secret.names to %t", begun.Names)
	}
	return fmt.Errorf("%w: it was begun with %s, and this process has %s; %s, or %s", ErrMismatch, begun, k.binding(), way, newLog)
}

// bindingOf returns nil for a log that has not begun. One with events and no record has no key.
func bindingOf(ctx context.Context, t topology.Topology) (first *binding, recorded bool, _ error) {
	// Events are looked for first, since a process writes its record before them.
	used, err := hasEvents(ctx, t)
	if err != nil {
		return nil, false, err
	}
	record, err := firstRecord(ctx, t.Log, t.Name(topology.Seal))
	switch {
	case err != nil:
		return nil, false, err
	case record == nil && used:
		return &binding{Format: format}, false, nil
	case record == nil:
		return nil, false, nil
	}
	first = new(binding)
	switch err := json.Unmarshal(record.Value, first); {
	case first.Format > format:
		return nil, false, fmt.Errorf("%w: a newer memvigil began it; upgrade this one", ErrMismatch)
	case err != nil || first.Format < 1:
		return nil, false, fmt.Errorf("%w: memvigil did not write the first record of %s; delete that record, or %s", ErrMismatch, t.Name(topology.Seal), newLog)
	}
	return first, true, nil
}

func firstRecord(ctx context.Context, log streams.Log, topic string) (*streams.Record, error) {
	next, end, err := bounds(ctx, log, topic, 0)
	for err == nil && next < end {
		var batch streams.Batch
		if batch, err = log.Fetch(ctx, topic, 0, next, time.Second); len(batch.Records) > 0 {
			return &batch.Records[0], nil
		}
		next = batch.Next
	}
	return nil, err
}

func hasEvents(ctx context.Context, t topology.Topology) (bool, error) {
	_, end, err := bounds(ctx, t.Log, t.Name(topology.Broadcast), 0)
	for partition := 0; err == nil && end == 0 && partition < t.Partitions; partition++ {
		_, end, err = bounds(ctx, t.Log, t.Name(topology.Events), partition)
	}
	return end > 0, err
}

// bounds takes a missing topic for an empty one.
func bounds(ctx context.Context, log streams.Log, topic string, partition int) (start, end int64, err error) {
	if start, end, err = log.Bounds(ctx, topic, partition); errors.Is(err, streams.ErrNoTopic) {
		return 0, 0, nil
	}
	return start, end, err
}

package seal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// form is how a topic's records are hidden.
type form int

const (
	// untouched topics are others', or hold no name and no hash.
	untouched form = iota
	// byField topics hold messages, whose names are sealed one by one.
	byField
	// whole topics are read only by holders of the key, and are encrypted.
	whole
)

var forms = map[string]form{
	topology.Broadcast: byField, topology.Events: byField, topology.Answers: byField, topology.Lineage: byField,
	topology.Verdicts: byField, topology.VerdictsInfo: byField, topology.Quarantine: byField, topology.Actions: byField,
	topology.Plans: whole, topology.Notices: whole, topology.Feeds: whole, topology.Tokens: whole,
	topology.Agents: untouched, topology.Changes: untouched, topology.Compactions: untouched, topology.Control: untouched,
	topology.Seal: untouched, topology.DeadLetters: untouched,
	// These are copied from the topics as they are stored.
	topology.VerdictsJSON: untouched, topology.VerdictsInfoJSON: untouched,
}

// sealedLog is a topology.Sealed. It never changes the records that it is given.
type sealedLog struct {
	streams.Log
	key        *Key
	partitions int
	// topics has our topics' short names, by their full ones.
	topics map[string]string
	// plainHashes means that the events that are appended have yet to have their hashes sealed.
	plainHashes bool
}

// ForIngest returns t with a log that seals the hashes of the events that are
// appended to it. Hashes cannot be opened, so those that are fetched stay sealed.
func (k *Key) ForIngest(t topology.Topology) topology.Topology { return k.wrap(t, true) }

// ForReconciler leaves hashes alone. Most of the reconciler's come from the
// detector, sealed, and it seals the others as it reads them from a store.
func (k *Key) ForReconciler(t topology.Topology) topology.Topology { return k.wrap(t, false) }

func (k *Key) wrap(t topology.Topology, plainHashes bool) topology.Topology {
	if k == nil {
		return t
	}
	l := &sealedLog{Log: t.Log, key: k, partitions: t.Partitions, topics: map[string]string{}, plainHashes: plainHashes}
	for name := range forms {
		l.topics[t.Name(name)] = name
	}
	t.Log = l
	return t
}

// KeyOf returns the key that t's log seals with, or nil.
func KeyOf(t topology.Topology) *Key {
	if l, ok := t.Log.(*sealedLog); ok {
		return l.key
	}
	return nil
}

func (l *sealedLog) Bare() streams.Log            { return l.Log }
func (l *sealedLog) StoredKey(key string) string  { return l.key.Name(key) }
func (l *sealedLog) Admit(e *schemas.Event) error { return l.key.Admit(e) }

func (l *sealedLog) Append(ctx context.Context, topic string, records []streams.Record) error {
	name := l.topics[topic]
	if forms[name] == untouched || !l.key.hidesNames && name != topology.Events && name != topology.Broadcast {
		return l.Log.Append(ctx, topic, records)
	}
	records = slices.Clone(records)
	for i := range records {
		if forms[name] == whole {
			l.key.encrypt(name, &records[i])
		} else if err := l.seal(&records[i]); err != nil {
			return fmt.Errorf("seal a record: %w", err)
		}
	}
	return l.Log.Append(ctx, topic, records)
}

func (l *sealedLog) seal(r *streams.Record) error {
	m, err := schemas.Decode(r.Value)
	if err != nil {
		return err
	}
	e, isEvent := m.(*schemas.Event)
	if isEvent {
		if err := l.key.Admit(e); err != nil {
			return err
		}
		if e.Root = l.key.Root(e.Root); l.plainHashes {
			l.key.sealHashes(e)
		}
	}
	err = rewrite(r, m, l.key.sealing())
	if isEvent && e.Type.Keyed() {
		r.Partition = streams.PartitionOf(e.Key, l.partitions)
	}
	return err
}

func (l *sealedLog) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (streams.Batch, error) {
	batch, err := l.Log.Fetch(ctx, topic, partition, offset, wait)
	name := l.topics[topic]
	if err != nil || forms[name] == untouched || !l.key.hidesNames {
		return batch, err
	}
	batch.Records = slices.Clone(batch.Records)
	for i := range batch.Records {
		r := &batch.Records[i]
		if forms[name] == whole {
			err = l.key.decrypt(name, r)
		} else if m, unreadable := schemas.Decode(r.Value); unreadable == nil { // Or else its reader reports it.
			err = rewrite(r, m, l.key.opening())
		}
		if err != nil {
			return streams.Batch{}, fmt.Errorf("offset %d of %s: %w", r.Offset, topic, err)
		}
	}
	return batch, nil
}

// rewrite changes the names of a record's message, and the record's key if that is the memory key.
func rewrite(r *streams.Record, m schemas.Message, c change) (err error) {
	if was, is := c.message(m); was != "" && string(r.Key) == was {
		r.Key = []byte(is)
	}
	r.Value, err = schemas.Encode(m)
	return err
}

// Package topology declares memvigil's topics and stages as data, and holds
// the loops that write to the events topic and run the detector on it.
package topology

import (
	"context"
	"slices"
	"time"

	"github.com/memvigil/memvigil/streams"
)

// The topics, without their prefix.
const (
	Agents       = "agents"
	Changes      = "changes"
	Compactions  = "compactions"
	Control      = "control"
	Broadcast    = "broadcast"
	Events       = "events"
	Answers      = "answers"
	Verdicts     = "verdicts"
	VerdictsInfo = "verdicts.info"
	Lineage      = "lineage"
	Quarantine   = "quarantine"
	Actions      = "actions"
	Plans        = "plans"
	Notices      = "notices"
	Feeds        = "feeds"
	Tokens       = "tokens"
	Seal         = "seal"
	DeadLetters  = "dead-letters"

	// These exist only where JSONVerdicts runs.
	VerdictsJSON     = "verdicts.json"
	VerdictsInfoJSON = "verdicts.info.json"
)

const (
	week = 7 * 24 * time.Hour
	// inboundRecordBytes leaves room for framing around the largest event.
	inboundRecordBytes = 5 << 20
)

// topics is every topic. One with no Partitions has as many as events, and an
// output goes to the partition with the number of the one that caused it.
// Feed topics have one, so that a heartbeat follows all that it covers.
var topics = []streams.Topic{
	{Name: Agents, Partitions: 1, AnyPartitions: true, Retention: week, MaxRecordBytes: inboundRecordBytes},
	{Name: Changes, Partitions: 1, Retention: week, MaxRecordBytes: inboundRecordBytes},
	{Name: Compactions, Partitions: 1, Retention: week, MaxRecordBytes: inboundRecordBytes},
	{Name: Control, Partitions: 1, Retention: week, MaxRecordBytes: inboundRecordBytes},
	{Name: Broadcast, Partitions: 1},
	{Name: Events},
	{Name: Answers},
	{Name: Lineage},
	{Name: Verdicts},
	{Name: VerdictsInfo, Retention: 4 * week},
	{Name: VerdictsJSON, Trimmed: true},
	{Name: VerdictsInfoJSON, Retention: 4 * week},
	{Name: Quarantine},
	{Name: Actions},
	{Name: Plans, Partitions: 1},
	{Name: Notices, Partitions: 1},
	{Name: Feeds, Partitions: 1, Retention: 4 * week},
	{Name: Tokens, Partitions: 1},
	{Name: Seal, Partitions: 1},
	{Name: DeadLetters, Partitions: 1, Retention: 4 * week},
}

// Topology is one deployment's topics on one log.
type Topology struct {
	Log streams.Log
	// Prefix goes before the name of every topic and group.
	Prefix string
	// Partitions is the partition count of events.
	Partitions int
	// Trimmed accepts an events topic that has a retention, since snapshots stand in for its start.
	Trimmed bool
}

// Name returns the full name of a topic or a group.
func (t Topology) Name(name string) string { return t.Prefix + name }

// Ensure creates the topics that a stage uses, and checks those that exist.
func (t Topology) Ensure(ctx context.Context, stage Stage) error {
	return t.Log.Ensure(ctx, t.Topics(stage)...)
}

// Topics says what the topics that any of the stages uses must be like.
func (t Topology) Topics(stages ...Stage) (used []streams.Topic) {
	for _, topic := range topics {
		if !slices.ContainsFunc(stages, func(s Stage) bool { return s.uses(topic.Name) }) {
			continue
		}
		topic.Trimmed = topic.Trimmed || t.Trimmed && topic.Name == Events
		topic.Name = t.Name(topic.Name)
		if topic.Partitions == 0 {
			topic.Partitions = t.Partitions
		}
		used = append(used, topic)
	}
	return used
}

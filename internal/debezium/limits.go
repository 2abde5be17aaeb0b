package debezium

import (
	"time"
)

const defaultFeedTimeout = time.Minute

// limits bound a feed's memory and its waits. Tests lower them.
type limits struct {
	transactionRows, transactionBytes, recentBytes int
	// poll is the time between reads of the connector's other topics, and check between counts of the partitions.
	poll, check time.Duration
	// beatSpacing is the least time between a heartbeat and the one that releases it.
	beatSpacing time.Duration
	// scanQuiet is how long a whole snapshot waits for rows that were overtaken.
	scanQuiet time.Duration
	// A transaction waits commitQuiet for more records, or signWait if a marker or a heartbeat should end it.
	commitQuiet, signWait time.Duration
	// topicWait is how long the topic may be missing before the store is blind.
	topicWait time.Duration
}

var defaultLimits = limits{
	transactionRows: 100_000, transactionBytes: 64 << 20, recentBytes: maxRecentBytes,
	poll: 250 * time.Millisecond, check: 5 * time.Second, beatSpacing: 500 * time.Millisecond, scanQuiet: time.Second,
	commitQuiet: 5 * time.Second, signWait: time.Minute, topicWait: 30 * time.Second,
}

package ingest

import "time"

// limits are those of the HTTP routes. docs/reference/limits.md and docs/reference/http.md state them.
type limits struct {
	// requestBytes bounds a body both as sent and once decompressed.
	requestBytes  int64
	requestEvents int
	// heldBytes bounds the requests that are being read or appended, and so their memory.
	heldBytes int64
	// requests may be appended at once, and bulkRequests may be under way with more than bulkEvents events.
	requests, bulkRequests, bulkEvents int
	// waitingReads may wait for their answers. They hold no
	// request's place or bytes, so a dead detector does not hold up writes.
	waitingReads int
	listings     int
	// traces bounds the traces and dry runs under way, and so their memory.
	traces int
	// audits bounds the baselines and audits under way, and rowsBytes the rows sent for one.
	audits    int
	rowsBytes int64
	// orders bounds the requests for a repair, an erase or maintenance that are being made.
	orders int

	// eventsWait is how long events wait for a place. Once an append has taken
	// appendLag, the log is overloaded and no more are let in.
	eventsWait, appendLag time.Duration
	// queueWait is for any other place, or for the role to start.
	queueWait   time.Duration
	bodyWait    time.Duration
	appendWait  time.Duration
	answerWait  time.Duration
	catchUpWait time.Duration
	// reconcilerWait is for findings to be filed, after which incidents are listed with a warning.
	reconcilerWait time.Duration
	// settleWait is for the lineage before an erase, feedWait for a feed to stream, and scanWait for a scan to be judged.
	settleWait, feedWait, scanWait time.Duration
	// writeWait is how long a client may take to read one page of a listing.
	writeWait time.Duration
	keepAlive time.Duration

	// The detector is probed every detectorProbe, is behind once an event has
	// waited for detectorLag, and is sent a tick after detectorIdle with no event.
	detectorProbe, detectorLag, detectorIdle time.Duration
}

var defaultLimits = limits{
	requestBytes:   32 << 20,
	requestEvents:  50_000,
	heldBytes:      128 << 20,
	requests:       128,
	bulkRequests:   4,
	bulkEvents:     1000,
	waitingReads:   200_000,
	listings:       64,
	traces:         2,
	audits:         8,
	rowsBytes:      16 << 30,
	orders:         8,
	reconcilerWait: 2 * time.Second,
	settleWait:     30 * time.Second,
	feedWait:       time.Minute,
	scanWait:       30 * time.Minute,
	eventsWait:     time.Second,
	appendLag:      5 * time.Second,
	queueWait:      5 * time.Second,
	bodyWait:       time.Minute,
	appendWait:     10 * time.Second,
	answerWait:     10 * time.Second,
	catchUpWait:    5 * time.Second,
	writeWait:      time.Minute,
	keepAlive:      10 * time.Second,
	detectorProbe:  2 * time.Second,
	detectorLag:    5 * time.Second,
	detectorIdle:   30 * time.Second,
}

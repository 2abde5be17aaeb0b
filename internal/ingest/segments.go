package ingest

import "github.com/memvigil/memvigil/internal/view"

// Segments is the reply of /v1/segments.
type Segments struct {
	Segments []SegmentRow `json:"segments"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// SegmentRow is one segment of a log, with the indexes that follow it.
type SegmentRow struct {
	view.Segment
	// MaxLag is the skew that the log's settings allow.
	MaxLag  int64    `json:"max_lag"`
	Indexes []string `json:"indexes"`
	// Skewed means that a compaction_skew finding is open on it, in those Incidents.
	Skewed    bool     `json:"skewed"`
	Incidents []string `json:"incidents,omitempty"`
}

package view

import "github.com/memvigil/memvigil/schemas"

// Segment is what the compactions have said of one segment of a log.
type Segment struct {
	// Store is the log.
	Store   string `json:"store"`
	Segment string `json:"segment"`
	// LogGen is the highest generation that a compaction has named.
	LogGen int64 `json:"log_gen"`
	// IndexGen is the generation that the indexes have reached. Until one has
	// said so, it is Assumed to be the one before the first compaction's.
	IndexGen int64 `json:"index_gen"`
	Assumed  bool  `json:"assumed,omitempty"`
	// Skew is LogGen less IndexGen, and Since is when it last rose from zero.
	Skew  int64        `json:"skew"`
	Since schemas.Time `json:"since,omitempty"`
	// Phase and At are those of the latest compaction event.
	Phase string       `json:"phase"`
	At    schemas.Time `json:"at"`
	// History has the latest compaction events, oldest first.
	History []Compaction `json:"history"`
}

// Compaction is one phase of one generation.
type Compaction struct {
	Gen   int64        `json:"gen"`
	Phase string       `json:"phase"`
	At    schemas.Time `json:"at"`
}

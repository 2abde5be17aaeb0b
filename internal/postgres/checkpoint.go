package postgres

import "github.com/memvigil/memvigil/schemas"

// checkpoint is what a feed knows across restarts. It is on the log before the
// slot is confirmed up to it, so a slot that is ahead was moved by someone else.
type checkpoint struct {
	// Epoch grows with each new slot. It is 0 before the first start.
	Epoch    int64  `json:"epoch"`
	Source   source `json:"source"`
	Enrolled bool   `json:"enrolled"`
	progress
}

// source is what positions and hashes belong to. Config and Table are digests.
type source struct {
	System string `json:"system"`
	Config string `json:"config"`
	Table  string `json:"table"`
	// Scans is set if there is no stream, and so no slot.
	Scans bool `json:"scans,omitempty"`
}

// progress is a point in the stream.
type progress struct {
	// Position is 0 until the epoch's slot is known to exist.
	Position lsn `json:"position"`
	// Last is the table's last commit before Position.
	Last commit `json:"last"`
	// Gap is a gap that a new epoch must announce and mend.
	Gap gapError `json:"gap,omitempty"`
}

type commit struct {
	LSN lsn          `json:"lsn"`
	At  schemas.Time `json:"at,omitzero"`
}

// gap says why capture cannot go on from c, or is empty if it can.
func (c checkpoint) gap(now source, s slot, walEnd lsn) gapError {
	switch {
	case c.Gap != "":
		return c.Gap
	case c.Epoch == 0 && s.exists:
		return gapCheckpointLost
	case c.Position == 0:
		return ""
	case c.Source.Scans != now.Scans:
		return gapConfigChanged
	case c.Source.System != now.System || walEnd < c.Position:
		return gapRestored
	case c.Source.Config != now.Config:
		return gapConfigChanged
	case c.Source.Table != now.Table:
		return gapTableChanged
	case !s.exists || s.invalid:
		return gapSlotLost
	case s.confirmed > c.Position:
		return gapSlotAdvanced
	default:
		return ""
	}
}

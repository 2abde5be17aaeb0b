package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/schemas"
)

const (
	checkpointFormat = 1
	checkpointFile   = "checkpoint.json"
)

// checkpoint is what a feed knows across restarts. It is on disk before the
// slot is confirmed up to it, so a slot that is ahead was moved by someone else.
type checkpoint struct {
	Format int `json:"format"`
	// Epoch grows with each new slot. It is 0 before the first start.
	Epoch    int64  `json:"epoch"`
	Source   source `json:"source"`
	Enrolled bool   `json:"enrolled"`
	progress
}

// source is what positions and hashes belong to.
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

func loadCheckpoint(dir string) (checkpoint, error) {
	var c checkpoint
	path := filepath.Join(dir, checkpointFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, setupErrorf("read the checkpoint: %v", err)
	}
	damaged := json.Unmarshal(text, &c) != nil || c.Epoch == 0
	if c.Format > checkpointFormat {
		return c, setupErrorf("%s has format %d, and this memvigil reads %d; upgrade, or remove the file to scan again", path, c.Format, checkpointFormat)
	}
	if damaged {
		return checkpoint{progress: progress{Gap: gapCheckpointLost}}, nil
	}
	return c, nil
}

func (c checkpoint) save(dir string) error {
	c.Format = checkpointFormat
	text, err := json.Marshal(c)
	if err == nil {
		err = atomicfile.Write(filepath.Join(dir, checkpointFile), append(text, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the checkpoint: %w", err)
	}
	return nil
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

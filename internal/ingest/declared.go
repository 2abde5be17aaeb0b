package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// declared is what a configuration said of each store that decides what is
// withheld and changed. Taken out of the file, it must not stay in force.
type declared map[string]terms

type terms struct {
	Owner string `json:"owner,omitempty"`
	Mode  bool   `json:"mode,omitempty"`
	Delay bool   `json:"repair_delay,omitempty"`
}

func (s *store) terms() terms {
	return terms{Owner: s.owner, Mode: s.settings.Mode != nil, Delay: s.settings.RepairDelay != nil}
}

// revise returns what is in force once a process has declared now, and what that withdraws.
// It withdraws only what was in its own last file, or another's if it has none.
func (inForce terms) revise(own, now terms) (next, gone terms) {
	gone = terms{Mode: inForce.Mode && own.Mode && !now.Mode, Delay: inForce.Delay && own.Delay && !now.Delay}
	next = terms{Owner: now.Owner, Mode: now.Mode || inForce.Mode && !gone.Mode, Delay: now.Delay || inForce.Delay && !gone.Delay}
	if now.Owner == "" && own.Owner != "" {
		gone.Owner = inForce.Owner
	} else if now.Owner == "" {
		next.Owner = inForce.Owner
	}
	return next, gone
}

// withdrawals puts back the default of each of these settings, and ends the owner's lease.
func (gone terms) withdrawals(store string) (events []*schemas.Event) {
	var defaults schemas.Settings
	if gone.Mode {
		defaults.Mode = new(schemas.ModeQuarantine)
	}
	if gone.Delay {
		defaults.RepairDelay = new(incident.DefaultDelay)
	}
	if defaults != (schemas.Settings{}) {
		events = append(events, &schemas.Event{Type: schemas.TypeStore, Store: store, Settings: &defaults})
	}
	if gone.Owner != "" {
		events = append(events, &schemas.Event{Type: schemas.TypeLease, Store: store, Writer: gone.Owner, Until: schemas.TimeOf(time.Now())})
	}
	return events
}

func declaredPath(data string) string { return filepath.Join(data, "declared.json") }

func loadDeclared(data string) (d declared, _ error) {
	text, err := os.ReadFile(declaredPath(data))
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be read, and may be removed: %w", declaredPath(data), err)
	}
	return d, nil
}

func saveDeclared(data string, stores []*store) error {
	d := declared{}
	for _, s := range stores {
		d[s.name] = s.terms()
	}
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return atomicfile.Write(declaredPath(data), text, 0o600)
}

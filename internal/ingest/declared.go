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

// declared is what the configuration last said of each store that decides what
// is withheld and changed. Taken out of the file, it must not stay in force.
type declared map[string]struct {
	Owner string `json:"owner,omitempty"`
	Mode  bool   `json:"mode,omitempty"`
	Delay bool   `json:"repair_delay,omitempty"`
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

// withdrawals puts back the default of each setting that a store has lost, and ends the lease of a lost owner.
func (d declared) withdrawals(s *store) (events []*schemas.Event) {
	was, defaults := d[s.name], schemas.Settings{}
	if was.Mode && s.settings.Mode == nil {
		defaults.Mode = new(schemas.ModeQuarantine)
	}
	if was.Delay && s.settings.RepairDelay == nil {
		defaults.RepairDelay = new(incident.DefaultDelay)
	}
	if defaults != (schemas.Settings{}) {
		events = append(events, &schemas.Event{Type: schemas.TypeStore, Store: s.name, Settings: &defaults})
	}
	if was.Owner != "" && s.owner == "" {
		events = append(events, &schemas.Event{Type: schemas.TypeLease, Store: s.name, Writer: was.Owner, Until: schemas.TimeOf(time.Now())})
	}
	return events
}

func saveDeclared(data string, stores []*store) error {
	d := declared{}
	for _, s := range stores {
		now := d[s.name]
		now.Owner, now.Mode, now.Delay = s.owner, s.settings.Mode != nil, s.settings.RepairDelay != nil
		d[s.name] = now
	}
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return atomicfile.Write(declaredPath(data), text, 0o600)
}

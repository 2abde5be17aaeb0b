package incident

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// retracted is the reason for closing a finding that proved false.
const retracted = "retracted"

// The ways in which an incident shifts.
const (
	// Opened is also when an undo, or a distrust that spreads, opens it again.
	Opened = "opened"
	// Widened means that its severity rose, or that it reached another store.
	Widened = "widened"
	Closed  = "ended"
)

// Shift is a change of an incident that someone may want to be told of. Every
// book gives it the same number, which the notices topic stores: so a change
// to what shifts an incident must apply only to records of a new format.
type Shift struct {
	Number   uint64       `json:"number"`
	At       schemas.Time `json:"at"`
	Way      string       `json:"way"`
	Incident string       `json:"incident"`
	// Again means that it had ended before, for Opened.
	Again bool `json:"again,omitempty"`
	// Final is the incident as it ended, for Closed.
	Final *Standing `json:"final,omitempty"`
}

// Standing is an incident, and its course since it last opened.
type Standing struct {
	Incident
	Opened schemas.Time `json:"opened"`
	// Retracted means that all of its findings since then proved false, or were only tainted by those.
	Retracted bool `json:"retracted,omitempty"`
}

func (l *ledgered) standing() *Standing {
	return &Standing{l.Incident, l.Opened, l.Found > 0 && l.Retracted == l.Found}
}

func (f *fold) shift(incident *ledgered, way string) {
	f.head.Shifts++
	s, key := Shift{Number: f.head.Shifts, At: f.now, Way: way, Incident: incident.ID}, numbered(shiftRow, f.head.Shifts)
	switch way {
	case Opened:
		s.Again = incident.Opened != 0
		incident.Opened, incident.Found, incident.Retracted = f.now, 0, 0
	case Closed:
		s.Final = incident.standing()
	}
	if way != Widened && !slices.Contains(f.turned, incident) {
		f.turned = append(f.turned, incident)
	}
	f.put(key, s)
	f.expireLater(key)
}

// Shifts lists those after a number, oldest first, and gives the number of the latest of all.
func (b *Book) Shifts(after uint64, limit int) (found []*Shift, latest uint64, err error) {
	err = b.read(func() {
		if latest = b.head.Shifts; latest > after {
			found = scan[Shift](b, numbered(shiftRow, after+1), []byte{shiftRow + 1}, limit)
		}
	})
	return found, latest, err
}

// Standing returns nil if there is no incident with that id.
func (b *Book) Standing(id string) (found *Standing, err error) {
	err = b.read(func() {
		b.flush()
		if row := new(ledgered); b.get(incidentKey(id), row) {
			found = row.standing()
		}
	})
	return found, err
}

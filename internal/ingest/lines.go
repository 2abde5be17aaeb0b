package ingest

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/view"
)

// The types of the lines about incidents and requests. docs/reference/http.md describes their fields.
const (
	LineIncident = "incident"
	LineItem     = "item"
	LineServed   = "served"
	LineEnd      = "end"
)

// IncidentLine is an incident, as far as the caller may see it.
type IncidentLine struct {
	Type string `json:"type"`
	incident.Incident
	// Modes has the mode of each of its stores.
	Modes map[string]string `json:"modes"`
	// Hidden counts the items that are left out for being outside the grant.
	Hidden int `json:"hidden,omitempty"`
}

// ItemLine is one item of an incident.
type ItemLine struct {
	Type string `json:"type"`
	incident.Item
	// Served has up to maxItemReaders readers of the contents that its findings name.
	Served []view.Served `json:"served,omitempty"`
}

// ServedLine is what one reader was served of a whole incident.
type ServedLine struct {
	Type string `json:"type"`
	view.Served
	Keys int `json:"keys"`
}

// EndLine ends every whole answer.
type EndLine struct {
	Type string `json:"type"`
	// Count is the incidents or items that matched, also those past a limit. A page counts only its own.
	Count int `json:"count"`
	// Served counts every read of an incident's contents, and Unlisted those by readers with no line.
	Served   int64 `json:"served,omitempty"`
	Unlisted int64 `json:"unlisted,omitempty"`
	// Joined counts the open items that a request would cover if it were made now, and does not.
	Joined int `json:"joined,omitempty"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// writeAll sends a blank line if there has long been nothing to list.
func writeAll[T any](s *stream, lines ...T) error {
	if len(lines) == 0 {
		if time.Since(s.lastWrite) < s.role.limits.keepAlive {
			return nil
		}
		return s.write([]byte{'\n'})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for i := range lines {
		if err := encoder.Encode(&lines[i]); err != nil {
			return err
		}
	}
	return s.write(text.Bytes())
}

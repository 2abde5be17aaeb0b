package sink

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// maxListed limits the stores and the kinds that a notice lists.
const maxListed = 20

// notice is a record as one sink is to have it. Its JSON is a webhook's data.
type notice struct {
	// id is the same each time that it is sent.
	id string
	at schemas.Time
	// round is the same for an opening and its end.
	round string
	// widened means that the sink has heard of the opening already.
	widened bool

	Event      string         `json:"event"`
	Test       bool           `json:"test,omitempty"`
	Deployment string         `json:"deployment"`
	Incident   string         `json:"incident"`
	Reopened   bool           `json:"reopened,omitempty"`
	Severity   string         `json:"severity"`
	Cause      incident.Cause `json:"cause"`
	Began      schemas.Time   `json:"began"`
	Opened     schemas.Time   `json:"opened"`
	Ended      schemas.Time   `json:"ended,omitempty"`

	Items     int               `json:"items"`
	Stores    map[string]int    `json:"stores"`
	Observed  []string          `json:"observe_mode,omitempty"`
	Kinds     map[string]int    `json:"kinds"`
	States    map[string]int    `json:"states,omitempty"`
	Retracted bool              `json:"retracted,omitempty"`
	Examples  []incident.Target `json:"examples,omitempty"`
	Served    served            `json:"served"`

	Title   string `json:"title"`
	Text    string `json:"text"`
	Command string `json:"command"`
	Runbook string `json:"runbook"`
	Console string `json:"console,omitempty"`
}

// wants reports whether a record passes the sink's filter. Severity and stores
// only grow, so an incident that has passed it goes on passing.
func (s *sink) wants(r *record) bool {
	return r != nil && incident.Rank(r.Severity) >= incident.Rank(s.Severity) &&
		(len(s.Stores) == 0 || r.Everywhere || slices.ContainsFunc(s.Stores, func(store string) bool { return r.Stores[store] > 0 }))
}

// notices returns what the sink is to hear of r, which follows before.
func (s *sink) notices(before, r *record) []*notice {
	switch heard := s.wants(before); {
	case !s.wants(r), before == nil && r.Way == incident.Closed:
		return nil
	case r.Way != incident.Closed:
		n := s.notice(r, incident.Opened)
		n.widened = heard
		return []*notice{n}
	case !heard:
		return []*notice{s.notice(r, incident.Opened), s.notice(r, incident.Closed)}
	default:
		return []*notice{s.notice(r, incident.Closed)}
	}
}

func (s *sink) notice(r *record, event string) *notice {
	n := &notice{
		at: r.At, round: fmt.Sprintf("%s-%s-%d", r.Deployment, r.Incident, r.Round),
		Event: event, Deployment: r.Deployment, Incident: r.Incident, Reopened: r.Again, Severity: r.Severity, Cause: r.Cause,
		Began: r.Began, Opened: r.Opened, Items: r.Items, Stores: listed(r.Stores), Kinds: listed(r.Kinds), Served: r.Served,
		Observed: r.Observed[:min(len(r.Observed), maxListed)],
	}
	if n.id = n.round + "-" + event; event == incident.Closed {
		n.Ended, n.States, n.Retracted = r.At, r.States, r.Retracted
	}
	for _, example := range r.Examples {
		if s.names && (len(s.Stores) == 0 || slices.Contains(s.Stores, example.Store)) {
			n.Examples = append(n.Examples, example)
		}
	}
	if !s.names {
		if n.Served.Top = nil; n.Cause.Kind == incident.CauseDistrust {
			n.Cause.Name = ""
		}
	}
	if s.ConsoleURL != "" {
		n.Console = strings.TrimSuffix(strings.TrimRight(s.ConsoleURL, "/"), "/console") + "/console/#/incidents/" + r.Incident
	}
	n.word(r.Kinds, s.RunbookURL)
	return n
}

// listed is never nil.
func listed(counts map[string]int) map[string]int {
	kept, names := map[string]int{}, largest(counts, maxListed)
	maps.Copy(kept, counts)
	maps.DeleteFunc(kept, func(name string, _ int) bool { return !slices.Contains(names, name) })
	return kept
}

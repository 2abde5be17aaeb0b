package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

// maxRecounts is how many recounts of large incidents are remembered.
const maxRecounts = 256

// findIncident does not tell an incident outside the grant from one that there never was.
func (r *Role) findIncident(ctx context.Context, id string, grant access.Grant) (line *IncidentLine, _ *refusal) {
	inc, err := r.book.incident(id)
	if inc != nil {
		line, err = r.describe(ctx, inc, grant)
	}
	switch {
	case err != nil:
		return nil, unavailable(err)
	case line == nil:
		return nil, refuse(http.StatusNotFound, fmt.Sprintf("there is no incident %.64q", id))
	}
	return line, nil
}

// describe returns nil if the grant sees nothing of the incident.
func (r *Role) describe(ctx context.Context, inc *incident.Incident, grant access.Grant) (*IncidentLine, error) {
	line := &IncidentLine{Type: LineIncident, Incident: *inc, Modes: map[string]string{}}
	whole := grant.CoversKey("")
	for store := range inc.Stores {
		whole = whole && grant.CoversStore(store)
	}
	if !whole {
		part, err := ask(r.book, func(open *incident.Book) (recount, error) { return r.book.recounts.of(ctx, open, inc, grant) })
		if err != nil || len(part.Stores) == 0 {
			return nil, err
		}
		if line.Incident, line.Hidden = part.Incident, part.hidden; !grant.CoversStore(line.Cause.Store) {
			line.Cause.Store = ""
		}
	}
	var errs error
	for store := range line.Stores {
		policy, err := r.book.policy(store)
		line.Modes[store], errs = cmp.Or(policy.Mode, "quarantine"), errors.Join(errs, err)
	}
	return line, errs
}

// recount sums up only the items that a grant sees. Its maps are shared, and only read.
type recount struct {
	incident.Incident
	hidden int
}

// recounts keeps those of large incidents until the book changes, since the console asks again and again.
type recounts struct {
	mu    sync.Mutex
	until <-chan struct{}
	known map[string]recount
}

func (c *recounts) of(ctx context.Context, open *incident.Book, inc *incident.Incident, grant access.Grant) (part recount, err error) {
	// With the incident as it was read in the key, a recount of an older one is not taken for the present.
	key, until := fmt.Sprintf("%v %q %q", *inc, grant.Stores(), grant.Prefixes()), open.Changed()
	c.mu.Lock()
	if c.until != until || len(c.known) >= maxRecounts {
		c.until, c.known = until, map[string]recount{}
	}
	part, ok := c.known[key]
	c.mu.Unlock()
	if ok {
		return part, nil
	}
	part.Incident, part.hidden, err = open.Recount(ctx, inc, func(t incident.Target) bool { return grant.Sees(t.Store, t.Key) })
	items := 0
	for _, n := range inc.Stores {
		items += n
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && items > bookPage && c.until == until {
		c.known[key] = part
	}
	return part, err
}

package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

var (
	incidentsParameters = []string{"all", "store", "since", "limit"}
	incidentParameters  = []string{"store", "key", "limit"}
)

func (r *Role) getIncidents(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, leave, refused := r.openBook(w, req, grant, incidentsParameters)
	if refused != nil {
		return refused
	}
	defer leave()
	ctx, s, end := req.Context(), newStream(r, w, q), EndLine{Type: LineEnd}
	s.run(ctx, func() error {
		err := r.book.eachIncident(ctx, func(inc *incident.Incident) error {
			if (inc.Ended != 0 && !q.all) || inc.Last < q.filter.Since {
				return nil
			}
			line, err := r.describe(ctx, inc, grant)
			if err != nil || line == nil || (q.filter.Store != "" && line.Stores[q.filter.Store] == 0) {
				return err
			}
			if end.Count++; end.Count > s.room {
				return nil
			}
			return writeAll(s, line)
		})
		if err != nil {
			return err
		}
		return writeAll(s, end)
	})
	return nil
}

func (r *Role) getIncident(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, leave, refused := r.openBook(w, req, grant, incidentParameters)
	if refused != nil {
		return refused
	}
	defer leave()
	ctx := req.Context()
	line, refused := r.findIncident(ctx, req.PathValue("id"), grant)
	if refused == nil {
		refused = r.within(ctx, r.view.AwaitServes)
	}
	if refused != nil {
		return refused
	}
	s := newStream(r, w, q)
	s.run(ctx, func() error {
		if err := writeAll(s, line); err != nil {
			return err
		}
		return r.sendItems(ctx, s, line.ID, scope{grant, q.filter.Store, q.filter.Key})
	})
	return nil
}

// openBook takes a listing's place, and waits for the book.
func (r *Role) openBook(w http.ResponseWriter, req *http.Request, grant access.Grant, known []string) (q query, leave func(), refused *refusal) {
	if q, refused = parseQuery(req.URL.RawQuery, known, grant); refused == nil {
		refused = r.listings.take(req.Context(), r.limits.queueWait, "listings")
	}
	if refused != nil {
		return q, nil, refused
	}
	if refused = r.freshen(req.Context(), w.Header()); refused != nil {
		r.listings.leave()
		return q, nil, refused
	}
	return q, r.listings.leave, nil
}

// freshen waits until every verdict so far is in the book. While the reconciler
// is down it only warns, since a person can still approve what is there.
func (r *Role) freshen(ctx context.Context, header http.Header) *refusal {
	filing, cancel := context.WithTimeout(ctx, r.limits.reconcilerWait)
	defer cancel()
	r.warnOfDetector(filing, header)
	if err := r.view.AwaitHolds(filing); err != nil {
		header.Add(warningHeader, "reconciler_behind: the reconciler is down or behind, so the latest findings may be in no incident yet")
	}
	return r.within(ctx, r.book.catchUp)
}

func (r *Role) within(ctx context.Context, await func(context.Context) error) *refusal {
	ctx, cancel := context.WithTimeout(ctx, r.limits.catchUpWait)
	defer cancel()
	if err := await(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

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
		if err := r.recount(ctx, line, grant); err != nil || len(line.Stores) == 0 {
			return nil, err
		}
	}
	var errs error
	for store := range line.Stores {
		policy, err := r.book.policy(store)
		line.Modes[store], errs = cmp.Or(policy.Mode, "quarantine"), errors.Join(errs, err)
	}
	return line, errs
}

// recount sums up only the items that the grant sees.
func (r *Role) recount(ctx context.Context, line *IncidentLine, grant access.Grant) error {
	line.Stores, line.States, line.Plan, line.Kinds = map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	if !grant.CoversStore(line.Cause.Store) {
		line.Cause.Store = ""
	}
	return r.book.eachPage(ctx, line.ID, func(items []*incident.Item) error {
		for _, item := range items {
			if grant.Sees(item.Store, item.Key) {
				line.count(item)
			} else {
				line.Hidden++
			}
		}
		return nil
	})
}

func (l *IncidentLine) count(item *incident.Item) {
	l.Stores[item.Store]++
	if l.States[item.State]++; !incident.Ended(item.State) {
		l.Plan[item.Plan]++
	}
	for _, f := range item.Findings {
		if f.Reason != "" {
			f.Kind += "/" + f.Reason
		}
		l.Kinds[f.Kind]++
	}
}

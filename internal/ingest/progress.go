package ingest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

var requestItemsParameters = []string{"store", "key", "limit"}

func (r *Role) getProgress(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	_, progress, refused := r.openRequest(req, grant, nil)
	if refused == nil {
		writeJSON(w, http.StatusOK, progress)
	}
	return refused
}

// getRequestItems lists the items that a request is at work on, or was the last to act on.
func (r *Role) getRequestItems(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	ctx := req.Context()
	q, progress, refused := r.openRequest(req, grant, requestItemsParameters)
	if refused == nil {
		refused = r.listings.take(ctx, r.limits.queueWait, "listings")
	}
	if refused != nil {
		return refused
	}
	defer r.listings.leave()
	s, in, end := newStream(r, w, q), scope{grant, q.filter.Store, q.filter.Key}, EndLine{Type: LineEnd}
	send := func(items []*incident.Item) error {
		var lines []ItemLine
		for _, item := range items {
			switch {
			case item == nil || !in.shows(item):
			case covers(progress, item):
				lines = append(lines, itemLine(item, grant))
			case joined(progress, item):
				end.Joined++
			}
		}
		end.Count += len(lines)
		lines = lines[:min(len(lines), s.room)]
		s.room -= len(lines)
		return writeAll(s, lines...)
	}
	s.run(ctx, func() error {
		for _, id := range progress.Incidents {
			if err := r.lookAt(ctx, id, in, send); err != nil {
				return err
			}
		}
		return writeAll(s, end)
	})
	return nil
}

func covers(p *incident.Progress, item *incident.Item) bool {
	if p.Op == incident.AskPreview {
		return item.Work.Preview == p.ID || (item.Preview != nil && item.Preview.Request == p.ID)
	}
	return p.Op == incident.AskErase || (item.Order != nil && item.Order.Request == p.ID) ||
		(item.Last != nil && item.Last.Request == p.ID) || (item.Changed != nil && item.Changed.Request == p.ID)
}

func joined(p *incident.Progress, item *incident.Item) bool {
	untouched := item.Last == nil || item.Last.Request == "" || item.Last.At < p.At || item.Work.Found > p.At
	return p.Op != incident.AskUndo && item.Order == nil && untouched && concerns(p.Op, item)
}

func (r *Role) openRequest(req *http.Request, grant access.Grant, known []string) (q query, progress *incident.Progress, refused *refusal) {
	if known == nil && req.URL.RawQuery != "" {
		return q, nil, refuse(http.StatusBadRequest, "this route takes no parameters")
	}
	if q, refused = parseQuery(req.URL.RawQuery, known, grant); refused == nil && q.filter.Key != "" && q.filter.Store == "" {
		refused = refuseField(http.StatusBadRequest, "store", "is required with key")
	}
	if refused == nil {
		refused = r.within(req.Context(), r.book.catchUp)
	}
	if refused == nil {
		progress, refused = r.findProgress(req.Context(), req.PathValue("id"), grant)
	}
	return q, progress, refused
}

// findProgress shows a bound credential only its own requests: a note may name anything.
func (r *Role) findProgress(ctx context.Context, id string, grant access.Grant) (*incident.Progress, *refusal) {
	progress, err := r.book.progress(id)
	switch {
	case err != nil:
		return nil, unavailable(err)
	case progress == nil, grant.Bound() && !madeBy(ctx, progress):
		return nil, refuse(http.StatusNotFound, fmt.Sprintf("there is no request %.64q", id))
	}
	return progress, nil
}

package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

var (
	incidentsParameters = []string{"all", "store", "since", "q", "order", "cursor", "limit"}
	incidentParameters  = []string{"store", "key", "q", "order", "cursor", "limit"}
)

func (r *Role) getIncidents(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, leave, refused := r.openBook(w, req, grant, incidentsParameters)
	if refused != nil {
		return refused
	}
	defer leave()
	p, refused := pageOf(&q, orderOldest, orderNewest)
	pass := incident.Pass{Newest: p.order == orderNewest, Ended: q.all}
	if refused == nil && p.after != nil {
		var size int
		if pass.After, size = binary.Uvarint(p.after); size != len(p.after) || pass.After == 0 {
			refused = badCursor()
		}
	}
	if refused != nil {
		return refused
	}
	ctx, s, end := req.Context(), newStream(r, w, q), EndLine{Type: LineEnd}
	s.run(ctx, func() error {
		var last uint64
		err := r.eachMatch(ctx, s, q, grant, pass, func(line *IncidentLine) error {
			if p.size > 0 && end.Count == p.size {
				end.Next = p.cursor(binary.AppendUvarint(nil, last))
				return errEnough
			}
			if end.Count++; end.Count > s.room {
				return nil
			}
			last = line.Number()
			return writeAll(s, line)
		})
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
		return writeAll(s, end)
	})
	return nil
}

// eachMatch searches only what the grant is shown, so that a match tells nothing of the rest.
func (r *Role) eachMatch(ctx context.Context, s *stream, q query, grant access.Grant, pass incident.Pass, each func(*IncidentLine) error) error {
	search := scope{grant: grant, store: q.filter.Store}.search(q.text)
	for !pass.Done {
		found, err := ask(r.book, func(open *incident.Book) ([]incident.Candidate, error) { return open.Find(search, &pass) })
		if err = cmp.Or(err, ctx.Err(), writeAll[EndLine](s)); err != nil {
			return err
		}
		for _, c := range found {
			if c.Last < q.filter.Since || (!c.Named && !mentions(c.Incident, search)) {
				continue
			}
			line, err := r.describe(ctx, c.Incident, grant)
			if line != nil && err == nil && (c.Named || mentions(&line.Incident, search)) {
				err = each(line)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func mentions(inc *incident.Incident, search *incident.Search) bool {
	return search.In(inc.ID, inc.Cause.Kind, inc.Cause.Store, inc.Cause.Name) || search.In(slices.Collect(maps.Keys(inc.Kinds))...)
}

func (r *Role) getIncident(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, leave, refused := r.openBook(w, req, grant, incidentParameters)
	if refused != nil {
		return refused
	}
	defer leave()
	p, refused := pageOf(&q, orderKey, orderNewest)
	if refused != nil {
		return refused
	}
	ctx := req.Context()
	line, refused := r.findIncident(ctx, req.PathValue("id"), grant)
	if refused == nil {
		refused = r.within(ctx, r.view.AwaitServes)
	}
	if refused != nil {
		return refused
	}
	s, search := newStream(r, w, q), scope{grant, q.filter.Store, q.filter.Key}.search(q.text)
	s.run(ctx, func() error {
		if err := writeAll(s, line); err != nil {
			return err
		}
		if p.size > 0 {
			return r.sendItemPage(ctx, s, &line.Incident, grant, search, p)
		}
		return r.sendItems(ctx, s, &line.Incident, grant, search)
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

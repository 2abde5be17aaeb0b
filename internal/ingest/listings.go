package ingest

import (
	"context"
	"net/http"
	"net/url"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
)

// unprotectedHeader names, on every listing, each store that has no owner: an
// empty list says little of those.
const unprotectedHeader = "Memvigil-Unprotected"

// source is one of the view's listings.
type source struct {
	parameters []string
	await      func(context.Context) error
	open       func(view.Filter, string) (view.Listing, error)
	// blind says whether to warn of the blind stores, which the listing itself would not show.
	blind bool
}

func (r *Role) getVerdicts(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.list(w, req, grant, source{verdictParameters, r.view.AwaitVerdicts, r.view.Verdicts, false})
}

func (r *Role) getQuarantine(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.list(w, req, grant, source{quarantineParameters, r.view.AwaitHolds, r.view.Holds, true})
}

func (r *Role) list(w http.ResponseWriter, req *http.Request, grant access.Grant, from source) *refusal {
	q, refused := parseQuery(req.URL.RawQuery, from.parameters, grant)
	if refused != nil {
		return refused
	}
	if refused := r.listings.take(req.Context(), r.limits.queueWait, "listings"); refused != nil {
		return refused
	}
	defer r.listings.leave()

	ctx, cancel := context.WithTimeout(req.Context(), r.limits.catchUpWait)
	defer cancel()
	if err := from.await(ctx); err != nil {
		return unavailable(err)
	}
	listing, err := from.open(q.filter, q.cursor)
	if err != nil {
		return refuseField(http.StatusBadRequest, "cursor", err.Error())
	}
	// An agent needs to know what is held, and not when nobody is watching.
	if grant.Reviews() {
		if err := r.warnOfBlindSpots(w.Header(), grant, q.filter, from.blind); err != nil {
			return unavailable(err)
		}
	}
	s := newStream(r, w, q)
	s.warned = r.warnOfDetector(ctx, w.Header())
	s.run(req.Context(), func() error { return s.copy(req.Context(), redacted{listing, grant}) })
	return nil
}

func (r *Role) warnOfBlindSpots(header http.Header, grant access.Grant, filter view.Filter, blind bool) error {
	if blind {
		if err := r.warnOfBlindness(header, filter); err != nil {
			return err
		}
	}
	for _, name := range r.Unprotected() {
		if grant.CoversStore(name) && (filter.Store == "" || filter.Store == name) {
			header.Add(unprotectedHeader, url.PathEscape(name))
		}
	}
	r.warnOfFeeds(header, grant, filter.Store)
	return nil
}

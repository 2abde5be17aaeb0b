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
	if !grant.Has(access.Control) {
		return refuse(http.StatusForbidden, "only the role control may list verdicts")
	}
	return r.list(w, req, grant, source{verdictParameters, r.view.AwaitVerdicts, r.view.Verdicts, false})
}

// getQuarantine is closed to feeds: whoever can alter a store is not told what was noticed.
func (r *Role) getQuarantine(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	if !grant.Has(access.Control) && !grant.Has(access.Agent) {
		return refuse(http.StatusForbidden, "only the roles control and agent may list the quarantine")
	}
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
	if from.blind {
		if err := r.warnOfBlindness(w.Header(), q.filter); err != nil {
			return unavailable(err)
		}
	}
	for _, name := range r.Unprotected() {
		if grant.CoversStore(name) && (q.filter.Store == "" || q.filter.Store == name) {
			w.Header().Add(unprotectedHeader, url.PathEscape(name))
		}
	}
	r.warnOfFeeds(w.Header(), grant, q.filter.Store)
	s := newStream(r, w, q)
	s.warned = r.warnOfDetector(ctx, w.Header())
	s.run(req.Context(), func() error { return s.copy(req.Context(), listing) })
	return nil
}

package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

var (
	traceParameters  = []string{"store", "key", "source"}
	dryRunParameters = []string{"source", "trusted", "since", "until"}
)

func (r *Role) getTrace(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, refused := parseLineageQuery(req, traceParameters, grant)
	if refused != nil {
		return refused
	}
	store, key := q.filter.Store, q.filter.Key
	if (store == "") != (key == "") || (store == "") == (q.source == "") {
		return refuse(http.StatusBadRequest, "give either store and key, or source")
	}
	return r.walk(w, req, grant, true, func(ctx context.Context, asker view.Asker) error {
		if q.source != "" {
			return r.view.TraceSource(ctx, q.source, asker)
		}
		return r.view.TraceKey(ctx, store, key, asker)
	})
}

func (r *Role) getDryRun(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, refused := parseLineageQuery(req, dryRunParameters, grant)
	switch {
	case refused != nil:
		return refused
	case q.trusted == nil:
		return refuseField(http.StatusBadRequest, "trusted", "is required")
	case q.until != 0 && q.until <= q.filter.Since:
		return refuseField(http.StatusBadRequest, "until", "must be later than since")
	}
	e := &schemas.Event{Type: schemas.TypeTrust, Source: []string{q.source}, Trusted: *q.trusted, Since: q.filter.Since, Until: q.until}
	if invalid, ok := errors.AsType[*schemas.FieldError](cmp.Or(e.Validate(), r.topology.Admit(e))); ok {
		return refuseField(http.StatusBadRequest, invalid.Field, invalid.Cause.Error())
	}
	return r.walk(w, req, grant, false, func(ctx context.Context, asker view.Asker) error { return r.view.DryRun(ctx, e, asker) })
}

func parseLineageQuery(req *http.Request, known []string, grant access.Grant) (query, *refusal) {
	if !grant.Reviews() {
		return query{}, refuse(http.StatusForbidden, "only the roles control and viewer may ask about lineage")
	}
	return parseQuery(req.URL.RawQuery, known, grant)
}

// walk streams an answer from the lineage. served says whether it needs the record of reads.
func (r *Role) walk(w http.ResponseWriter, req *http.Request, grant access.Grant, served bool, answer func(context.Context, view.Asker) error) *refusal {
	if refused := r.traces.take(req.Context(), r.limits.queueWait, "traces and dry runs"); refused != nil {
		return refused
	}
	defer r.traces.leave()
	ctx, cancel := context.WithTimeout(req.Context(), r.limits.catchUpWait)
	defer cancel()
	if err := r.view.AwaitLineage(ctx, served); err != nil {
		return unavailable(err)
	}
	r.warnOfDetector(ctx, w.Header())
	s := newStream(r, w, query{})
	send := func(lines []view.Line) error { return writeAll(s, lines...) }
	s.run(req.Context(), func() error { return answer(req.Context(), view.Asker{Visible: grant.Sees, Send: send}) })
	return nil
}

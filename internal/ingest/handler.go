package ingest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

// route serves an authenticated request, or says why not before it has replied.
type route func(http.ResponseWriter, *http.Request, access.Grant) *refusal

// Handler serves the routes under /v1/.
func (r *Role) Handler() http.Handler {
	mux := http.NewServeMux()
	r.mount(mux, http.MethodPost, "/v1/events", r.postEvents)
	r.mount(mux, http.MethodGet, "/v1/verdicts", r.getVerdicts)
	r.mount(mux, http.MethodGet, "/v1/quarantine", r.getQuarantine)
	r.mount(mux, http.MethodGet, "/v1/trace", r.getTrace)
	r.mount(mux, http.MethodGet, "/v1/trust/dry-run", r.getDryRun)
	r.mount(mux, http.MethodPost, "/v1/baseline", r.postBaseline)
	r.mount(mux, http.MethodPost, "/v1/audit", r.postAudit)
	r.mount(mux, http.MethodGet, "/v1/incidents", r.getIncidents)
	r.mount(mux, http.MethodGet, "/v1/incidents/{id}", r.getIncident)
	r.mount(mux, http.MethodPost, "/v1/requests", r.postRequest)
	r.mount(mux, http.MethodGet, "/v1/requests/{id}", r.getProgress)
	r.mount(mux, http.MethodGet, "/v1/requests/{id}/items", r.getRequestItems)
	r.mount(mux, http.MethodPost, "/v1/maintenance/begin", r.postMaintenanceBegin)
	r.mount(mux, http.MethodPost, "/v1/maintenance/end", r.postMaintenanceEnd)
	r.mount(mux, http.MethodGet, "/v1/protection", r.getProtection)
	r.mount(mux, http.MethodPost, "/v1/protect", r.postProtect)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(http.StatusNotFound, "no such route: there are POST /v1/events, /v1/baseline, /v1/audit, /v1/requests, /v1/protect, /v1/maintenance/begin and /v1/maintenance/end; "+
			"and GET /v1/verdicts, /v1/quarantine, /v1/protection, /v1/trace, /v1/trust/dry-run, /v1/incidents, /v1/incidents/ID, /v1/requests/ID and /v1/requests/ID/items").write(w)
	})
	return mux
}

func (r *Role) mount(mux *http.ServeMux, method, path string, serve route) {
	handler := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if refused := r.admit(w, req, method, serve); refused != nil {
			refused.write(w)
		}
	}
	counter := r.metrics.requests.MustCurryWith(prometheus.Labels{"route": path})
	mux.Handle(path, promhttp.InstrumentHandlerCounter(counter, http.HandlerFunc(handler)))
}

func (r *Role) admit(w http.ResponseWriter, req *http.Request, method string, serve route) *refusal {
	if req.Method != method {
		w.Header().Set("Allow", method)
		return refuse(http.StatusMethodNotAllowed, "this route takes only "+method)
	}
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refuse(http.StatusUnauthorized, `a token is required: send the header "Authorization: Bearer TOKEN"`)
	}
	token = strings.TrimSpace(token)
	grant, ok := r.gate.keyring.Lookup(token)
	if !ok {
		return refuse(http.StatusUnauthorized, "this server does not know the token")
	}
	ctx, refused := req.Context(), (*refusal)(nil)
	if grant.Has(access.Control) {
		if ctx, refused = withActor(ctx, r.gate.keyring.Name(token), req.Header); refused != nil {
			return refused
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	if refused := r.awaitStart(ctx); refused != nil {
		return refused
	}
	refused = serve(w, req.WithContext(ctx), grant)
	if refused != nil && refused.retryable() && ctx.Err() != nil {
		return unavailable(errStopping)
	}
	return refused
}

func (r *Role) awaitStart(ctx context.Context) *refusal {
	select {
	case <-r.started:
		if r.life.Err() == nil {
			return nil
		}
	case <-ctx.Done():
	case <-time.After(r.limits.queueWait):
	}
	if err := r.Ready(); err != nil {
		return unavailable(err)
	}
	return unavailable(errStarting)
}

// places bounds how many requests do something at once.
type places chan struct{}

// take waits a while for a place, which the caller must leave.
func (p places) take(ctx context.Context, wait time.Duration, what string) *refusal {
	select {
	case p <- struct{}{}:
		return nil
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return refuse(http.StatusTooManyRequests, fmt.Sprintf("the server is at its limit of %d %s at once", cap(p), what))
}

func (p places) leave() { <-p }

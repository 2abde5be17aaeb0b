package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/openapi"
)

// Handler serves the routes under /v1/.
func (r *Role) Handler() http.Handler {
	mux, byPath := http.NewServeMux(), map[string][]route{}
	var names []string
	for _, rt := range r.routes() {
		byPath[rt.path], names = append(byPath[rt.path], rt), append(names, rt.String())
	}
	for path, routes := range byPath {
		r.mount(mux, path, routes)
	}
	mux.Handle(http.MethodGet+" "+openapi.Path, r.metrics.counted(openapi.Path, openapi.Serve))
	mux.Handle("/", r.metrics.counted(noRoute, func(w http.ResponseWriter, _ *http.Request) {
		refuse(http.StatusNotFound, "no such route: there are "+strings.Join(names, ", ")+"; "+openapi.Path+" describes them").write(w)
	}))
	return mux
}

func (r *Role) mount(mux *http.ServeMux, path string, routes []route) {
	var methods []string
	for _, rt := range routes {
		methods = append(methods, rt.method)
	}
	handler := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if i := slices.Index(methods, req.Method); i < 0 {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			refuse(http.StatusMethodNotAllowed, "this route takes only "+strings.Join(methods, " and ")).write(w)
		} else if refused := r.admit(w, req, routes[i]); refused != nil {
			refused.write(w)
		}
	}
	mux.Handle(path, r.metrics.counted(path, handler))
}

func (r *Role) admit(w http.ResponseWriter, req *http.Request, rt route) *refusal {
	login, refused := r.gate.login(req)
	if refused == nil {
		refused = rt.allow(login.Grant)
	}
	ctx := context.WithValue(req.Context(), meterKey{}, login.Meter)
	if refused == nil && login.Grant.Has(access.Control) {
		ctx, refused = withActor(ctx, login.Name, req.Header)
	}
	if refused != nil {
		return refused
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life, func() { cancel(nil) })()
	// A change that was let in is finished: only reading can go on without end.
	if login.Recheck != nil && rt.method == http.MethodGet {
		go watchLogin(ctx, login.Recheck, cancel)
	}
	if refused = r.awaitStart(ctx); refused == nil {
		refused = rt.serve(w, req.WithContext(ctx), login.Grant)
		if refused != nil && refused.retryable() && ctx.Err() != nil {
			refused = unavailable(errStopping)
		}
	}
	if ended, ok := errors.AsType[lapsed](context.Cause(ctx)); ok && refused != nil {
		return r.gate.turnAway(ended.error)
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

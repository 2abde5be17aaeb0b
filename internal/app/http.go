package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memvigil/memvigil/internal/certs"
	"github.com/memvigil/memvigil/internal/console"
	"github.com/memvigil/memvigil/internal/httplimit"
)

// There is no time-out on a whole request or response: it would cut a follow.
const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// drainTimeout is how long requests under way get to finish at a stop.
	drainTimeout = 5 * time.Second
)

func (a *App) newServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.serveReady)
	mux.Handle("GET /metrics", a.certified(promhttp.HandlerFor(a.registry, promhttp.HandlerOpts{})))
	if a.api != nil {
		mux.Handle("/v1/", a.certified(http.HandlerFunc(a.serveAPI)))
		mux.Handle("GET "+console.Path, a.certified(console.Handler()))
		mux.HandleFunc("GET /{$}", console.Redirect)
	}
	return httplimit.Bound(&http.Server{
		Handler:           mux,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       certs.ConnContext,
		ErrorLog:          log.New(serverLog{}, "", 0),
	}, httplimit.Default)
}

// serveReady gives a probe that has no certificate the status, but not the reasons.
func (a *App) serveReady(w http.ResponseWriter, r *http.Request) {
	switch err := a.Ready(); {
	case err == nil:
		fmt.Fprintln(w, "ready")
	case a.certs.Verify(r) != nil:
		http.Error(w, "the reasons need a client certificate", http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func refuse(w http.ResponseWriter, status int, body map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (a *App) serveAPI(w http.ResponseWriter, r *http.Request) {
	if err := a.notRunning(); err != nil {
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, map[string]string{"error": err.Error()})
		return
	}
	if r.Method == http.MethodGet {
		// A follow never ends by itself, and its client resumes by cursor.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(a.stopping, cancel)()
		r = r.WithContext(ctx)
	}
	a.api.ServeHTTP(w, r)
}

// serve answers until the App is told to stop and requests under way are done.
func (a *App) serve(listener net.Listener) {
	server := a.newServer()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.fail(fmt.Errorf("serve HTTP: %w", err))
		}
	}()
	<-a.stopping.Done()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		_ = server.Close()
	}
}

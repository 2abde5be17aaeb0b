package app

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/certs"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/console"
	"github.com/memvigil/memvigil/internal/tlsfault"
)

func (a *App) listen() (listener net.Listener, err error) {
	if a.certs, err = certs.NewServer(a.cfg.TLS); err != nil {
		return nil, err
	}
	if listener, err = net.Listen("tcp", a.cfg.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := a.cfg
	bound.Listen = listener.Addr().String()
	a.url = URL(bound)
	slog.Info("listening", "url", a.url, "data", a.cfg.Data)
	if a.api != nil {
		slog.Info("the console is served", "console", a.url+console.Path)
	}
	if Exposed(bound) {
		slog.Warn("HTTP is plain and not on loopback, so whoever is on the network can read it, tokens included", "listen", a.cfg.Listen, "fix", "set tls.cert and tls.key")
	}
	if a.certs != nil {
		a.watchCertificates()
	}
	return a.certs.Listen(listener), nil
}

func (a *App) watchCertificates() {
	if expires := a.certs.Expires(); time.Now().After(expires) {
		slog.Error("the certificate has expired, so no client will connect until it is renewed", "file", a.cfg.TLS.Cert, "expired", expires)
	}
	with := promauto.With(a.registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "memvigil_tls_expiry_timestamp_seconds", Help: "When the HTTP server's certificate expires.",
	}, func() float64 { return float64(a.certs.Expires().Unix()) })
	a.strangers = with.NewCounter(prometheus.CounterOpts{
		Name: "memvigil_tls_client_refusals_total", Help: "Requests that were refused for a missing or bad client certificate.",
	})
}

// certified keeps a handler, under mutual TLS, from callers without a good certificate.
func (a *App) certified(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.certs.Verify(r); err != nil {
			a.strangers.Inc()
			// A renewed certificate can be shown only on a new connection.
			w.Header().Set("Connection", "close")
			refuse(w, http.StatusUnauthorized, map[string]string{"error": err.Error(), "field": tlsfault.Field})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// serverLog takes the complaints of an http.Server. A probe of the port that
// hangs up before the handshake is not worth a warning.
type serverLog struct{}

func (serverLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if strings.Contains(text, "TLS handshake error") && strings.HasSuffix(text, "EOF") {
		slog.Debug(text)
	} else {
		slog.Warn(text)
	}
	return len(line), nil
}

// URL returns where a process on this machine reaches the configured server.
func URL(cfg config.Config) string {
	address := cfg.Listen
	host, port, err := net.SplitHostPort(address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if cfg.TLS != nil {
		return "https://" + address
	}
	return "http://" + address
}

// Exposed reports whether the server speaks plain HTTP beyond this machine.
func Exposed(cfg config.Config) bool {
	host, _, err := net.SplitHostPort(cfg.Listen)
	return err == nil && cfg.TLS == nil && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

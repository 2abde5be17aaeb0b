package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/topology"
)

const (
	// recheckEvery is how soon an open listing ends once its token is known to have.
	recheckEvery = 250 * time.Millisecond
	// loginWait is how long an unknown token waits for the log to say if it is new.
	loginWait = 5 * time.Second
	noToken   = "missing"
)

// gate decides who a request is from.
type gate struct {
	keyring  *access.Keyring
	registry *access.Registry
	// anyWriter are the files of the agents' tokens that have no writer.
	anyWriter []string

	failures *prometheus.CounterVec
	limited  prometheus.Counter
}

func newGate(cfg config.Config, t topology.Topology, reg prometheus.Registerer) (*gate, error) {
	keyring, err := access.OpenKeyring(cfg.Data, cfg.Tokens)
	if err != nil {
		return nil, err
	}
	with := promauto.With(reg)
	g := &gate{
		keyring: keyring, registry: access.NewRegistry(t, time.Now),
		failures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_auth_failures_total", Help: "Requests whose token was missing, unknown, expired or revoked.",
		}, []string{"reason"}),
		limited: with.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_auth_rate_limited_total", Help: "Requests that were past their token's rate limit.",
		}),
	}
	for _, reason := range []string{noToken, access.Unknown, access.Expired, access.Revoked} {
		g.failures.WithLabelValues(reason) // An alert on an increase needs a zero to start from.
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "memvigil_auth_next_expiry_timestamp_seconds", Help: "When the next stored token expires, or +Inf.",
	}, g.nextExpiry)
	for _, token := range cfg.Tokens {
		if token.Grant.Role == access.Agent && token.Grant.Writer == "" {
			g.anyWriter = append(g.anyWriter, token.File)
		}
	}
	return g, nil
}

func (g *gate) run(ctx context.Context) error {
	for _, file := range g.anyWriter {
		slog.Warn("an agent's token has no writer, so it can write as any store's owner", "file", file)
	}
	g.registry.Run(ctx)
	return nil
}

func (g *gate) ready() error { return g.registry.Ready() }

func (g *gate) nextExpiry() float64 {
	next := math.Inf(1)
	for _, t := range g.registry.List() {
		if t.State == access.Active && !t.Expires.IsZero() {
			next = min(next, float64(t.Expires.Unix()))
		}
	}
	return next
}

// login needs nothing of the log for a token in a file.
func (g *gate) login(req *http.Request) (access.Login, *refusal) {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		g.failures.WithLabelValues(noToken).Inc()
		return access.Login{}, refuse(http.StatusUnauthorized, `a token is required: send the header "Authorization: Bearer TOKEN"`)
	}
	if grant, ok := g.keyring.Lookup(token); ok {
		return access.Login{Name: g.keyring.Name(token), Grant: grant}, nil
	}
	ctx, cancel := context.WithTimeout(req.Context(), loginWait)
	defer cancel()
	login, err := g.registry.Login(ctx, token)
	if err != nil {
		return login, g.turnAway(err)
	}
	if wait := login.Meter.Enter(time.Now()); wait > 0 {
		g.limited.Inc()
		refused := refuse(http.StatusTooManyRequests, fmt.Sprintf("the token is past its rate limit for another %s", wait.Round(time.Millisecond)))
		refused.retryAfter = wait
		return login, refused
	}
	return login, nil
}

func (g *gate) turnAway(err error) *refusal {
	rejected, ok := errors.AsType[*access.Rejected](err)
	if !ok {
		return unavailable(err)
	}
	g.failures.WithLabelValues(rejected.Why).Inc()
	return refuse(http.StatusUnauthorized, err.Error())
}

// lapsed is why a request ended: its token no longer holds.
type lapsed struct{ error }

// watchLogin ends a request, such as a follow, when its token does.
func watchLogin(ctx context.Context, recheck func() error, end context.CancelCauseFunc) {
	for pause.For(ctx, recheckEvery) == nil {
		if err := recheck(); err != nil {
			end(lapsed{err})
		}
	}
}

type meterKey struct{}

// charge counts a request's events against its token. It paid for one to get in.
func charge(ctx context.Context, events int) {
	meter, _ := ctx.Value(meterKey{}).(*access.Meter)
	meter.Owe(time.Now(), events-1)
}

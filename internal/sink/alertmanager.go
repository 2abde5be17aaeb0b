package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

const (
	defaultResend = 30 * time.Second
	// lease is how long an alert fires unless it is sent again. It is long, so
	// that the death of memvigil does not look like the end of an incident.
	lease = 24 * time.Hour
	// testLease outlasts a route's group_wait, which is 30 s by default.
	testLease = 5 * time.Minute
	// maxAlerts limits one request.
	maxAlerts = 64
)

// alertmanager speaks API v2 to each member of a cluster, since they do not pass alerts on.
type alertmanager struct {
	*link
	members []string
	labels  map[string]string
	resend  time.Duration
}

type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func newAlertmanager(path string, c *config.Alertmanager) (*alertmanager, error) {
	l, err := newLink(path, c.Link, c.Login)
	a := &alertmanager{link: l, labels: c.Labels, resend: cmp.Or(c.Resend, defaultResend)}
	for _, address := range c.URLs {
		u, unread := url.Parse(address)
		if unread != nil {
			return nil, fmt.Errorf("%s.urls has one that cannot be read", path)
		}
		const route = "/api/v2/alerts"
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), route) + route
		a.members = append(a.members, u.String())
	}
	return a, err
}

// alert has only labels that never change, as others would make it another alert.
func (a *alertmanager) alert(n *notice, severity string, ends time.Time) alert {
	labels := map[string]string{
		"alertname": "MemvigilIncident", "deployment": n.Deployment, "incident": n.Incident, "cause": n.Cause.Kind, "severity": severity,
	}
	if maps.Copy(labels, a.labels); n.Cause.Store != "" {
		labels["store"] = n.Cause.Store
	}
	if n.Test {
		labels["alertname"] = "MemvigilTest"
	}
	starts := n.Opened.Time()
	if starts.After(ends) {
		starts = ends // Another machine's clock stamped it, and the API refuses an end before the start.
	}
	return alert{labels, map[string]string{
		"summary": n.Title, "description": n.Text, "command": n.Command, "runbook_url": n.Runbook, "served": strconv.FormatInt(n.Served.Reads, 10),
	}, starts, ends, n.Console}
}

// send is for a notice that nobody keeps firing. It fails unless every member takes it.
func (a *alertmanager) send(ctx context.Context, n *notice) (err error) {
	for member := range a.members {
		err = errors.Join(err, a.tell(ctx, member, []alert{a.alert(n, n.Severity, time.Now().Add(testLease))}))
	}
	return err
}

func (a *alertmanager) tell(ctx context.Context, member int, alerts []alert) error {
	for some := range slices.Chunk(alerts, maxAlerts) {
		body, err := json.Marshal(some)
		if err == nil {
			err = a.post(ctx, a.members[member], http.Header{"Content-Type": {"application/json"}}, body)
		}
		if err != nil {
			return fmt.Errorf("urls[%d]: %w", member, err)
		}
	}
	return nil
}

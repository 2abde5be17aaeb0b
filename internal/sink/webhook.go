package sink

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

// webhook posts CloudEvents 1.0 in structured mode, so that the signature covers the attributes too.
type webhook struct {
	*link
	address, secret secret
}

type cloudEvent struct {
	SpecVersion     string       `json:"specversion"`
	ID              string       `json:"id"`
	Source          string       `json:"source"`
	Type            string       `json:"type"`
	Subject         string       `json:"subject"`
	Time            schemas.Time `json:"time"`
	DataContentType string       `json:"datacontenttype"`
	// Severity is an extension, for brokers to route by.
	Severity string  `json:"severity"`
	Data     *notice `json:"data"`
}

func newWebhook(path string, c *config.Webhook) (*webhook, error) {
	l, err := newLink(path, c.Link, c.Login)
	w := &webhook{l, secret{path + ".url", c.URL, c.URLFile}, secret{path + ".secret", c.Secret, c.SecretFile}}
	_, _, unread := w.read()
	return w, errors.Join(err, unread)
}

func (w *webhook) read() (address string, secrets wire.Secrets, _ error) {
	address, badURL := w.address.url(w.credential != nil)
	text, err := w.secret.text()
	if err == nil {
		if secrets, err = wire.ParseSecrets(text); err != nil {
			err = fmt.Errorf("%s: %w", w.secret.name(), err)
		}
	}
	return address, secrets, errors.Join(badURL, err)
}

func (w *webhook) send(ctx context.Context, n *notice) error {
	address, secrets, err := w.read()
	if err != nil {
		return err
	}
	event := cloudEvent{"1.0", n.id, "/memvigil/" + n.Deployment, "memvigil.incident." + n.Event, n.Incident, n.at, "application/json", n.Severity, n}
	if n.Test {
		event.Type = "memvigil.test"
	}
	body, err := wire.Marshal(event)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/cloudevents+json; charset=utf-8"}}
	attempt := wire.Attempt{ID: n.id, Timestamp: strconv.FormatInt(time.Now().Unix(), 10)}
	attempt.SetHeaders(header)
	header.Set(wire.SignatureHeader, secrets.Sign(attempt.Request(), body))
	return w.post(ctx, address, header, body)
}

package sink

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
)

// Slack's limits are in characters, so as many bytes are within them.
const (
	maxHeaderBytes  = 150
	maxSectionBytes = 3000
	// slackPace is the time between messages that Slack asks of a webhook.
	slackPace = time.Second
)

// Mentions and links are written with < and >, so escaped text has none.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

type slack struct {
	*link
	address secret
	sent    time.Time
}

type object = map[string]any

func newSlack(path string, c *config.Slack) (*slack, error) {
	l, err := newLink(path, c.Link, config.Login{})
	s := &slack{link: l, address: secret{path + ".url", c.URL, c.URLFile}}
	_, unread := s.address.url(true)
	return s, errors.Join(err, unread)
}

func (s *slack) send(ctx context.Context, n *notice) error {
	address, err := s.address.url(true)
	if err != nil {
		return err
	}
	body, err := json.Marshal(slackMessage(n))
	if err != nil {
		return err
	}
	if err := pause.For(ctx, time.Until(s.sent.Add(slackPace))); err != nil {
		return err
	}
	s.sent = time.Now()
	return s.post(ctx, address, http.Header{"Content-Type": {"application/json"}}, body)
}

// slackMessage has users' text only as plain_text, in which no markup, URL or @name means anything.
func slackMessage(n *notice) object {
	plain := func(text string, limit int) object {
		return object{"type": "plain_text", "text": slackText(text, limit), "emoji": false}
	}
	blocks := []object{{"type": "header", "text": plain(n.Title, maxHeaderBytes)}}
	for line := range strings.Lines(n.Text) {
		blocks = append(blocks, object{"type": "section", "text": plain(strings.TrimSpace(line), maxSectionBytes)})
	}
	next := "Next: `" + n.Command + "`"
	for _, to := range [][2]string{{"Runbook", n.Runbook}, {"Console", n.Console}} {
		if name, address := to[0], slackEscaper.Replace(to[1]); strings.HasPrefix(address, "http") {
			next += "\n<" + address + "|" + name + ">"
		} else if address != "" {
			next += "\n" + name + ": `" + address + "`"
		}
	}
	blocks = append(blocks,
		object{"type": "section", "text": object{"type": "mrkdwn", "text": clip(next, maxSectionBytes), "verbatim": true}},
		object{"type": "context", "elements": []object{plain(n.at.Time().Format(time.RFC3339)+" · "+n.id, maxSectionBytes)}})
	return object{"text": slackText(n.Title, maxSectionBytes), "blocks": blocks, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
}

// slackText escapes text, and never cuts an entity in two.
func slackText(text string, limit int) string {
	text = clip(slackEscaper.Replace(text), limit)
	if last := strings.LastIndexByte(text, '&'); last >= 0 && !strings.Contains(text[last:], ";") {
		return text[:last] + "…"
	}
	return text
}

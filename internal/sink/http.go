package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/callback"
	"github.com/memvigil/memvigil/internal/config"
)

const (
	defaultTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 10
)

// slackErrors are the only replies that are repeated. Any other may echo a secret.
var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_blocks", "invalid_payload", "invalid_token",
	"no_active_hooks", "no_service", "no_service_id", "no_team", "no_text", "posting_to_general_channel_denied", "team_disabled",
}

// link posts to a server. It has no http.Client, which would follow redirects, and quote the URL in its errors.
type link struct {
	transport *http.Transport
	timeout   time.Duration
	username  string
	// credential is the password if there is a username, and else a token, if any.
	credential *secret
}

func newLink(path string, c config.Link, login config.Login) (*link, error) {
	client, err := c.TLS.ClientAt(path + ".tls")
	l := &link{
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: client, IdleConnTimeout: time.Minute},
		timeout:   cmp.Or(c.Timeout, defaultTimeout), username: login.Username,
	}
	switch {
	case !login.Set():
		return l, err
	case login.Username != "":
		l.credential = &secret{path + ".password", login.Password, login.PasswordFile}
	default:
		l.credential = &secret{path + ".token", login.Token, login.TokenFile}
	}
	return l, errors.Join(err, l.logIn(&http.Request{Header: http.Header{}}))
}

func (l *link) logIn(req *http.Request) error {
	if l.credential == nil {
		return nil
	}
	text, err := l.credential.line()
	if l.username != "" {
		req.SetBasicAuth(l.username, text)
	} else {
		req.Header.Set("Authorization", "Bearer "+text)
	}
	return err
}

// post returns nil for any status of the 200s.
func (l *link) post(ctx context.Context, address string, header http.Header, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL cannot be read")
	}
	req.Header = header
	req.Header.Set("User-Agent", "memvigil")
	if err := l.logIn(req); err != nil {
		return err
	}
	response, err := l.transport.RoundTrip(req)
	if err != nil {
		return l.unreachable(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode/100 == 2 {
		return nil
	}
	r := &rejection{status: response.StatusCode, retryAfter: callback.RetryAfter(response.Header)}
	if code := string(bytes.TrimSpace(reply)); slices.Contains(slackErrors, code) {
		r.code = code
	}
	return r
}

// unreachable passes on only known causes: others quote what the peer sent.
func (l *link) unreachable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not reply within %s", l.timeout)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted (see tls.ca): %+q", untrusted.Err.Error())
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the URL is https, and the server does not speak TLS")
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	}
	return errors.New("the connection ended without a whole HTTP reply")
}

// rejection is a reply that does not take the notice.
type rejection struct {
	status     int
	code       string
	retryAfter time.Duration
}

func (r *rejection) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server replied %d %s", r.status, http.StatusText(r.status)))
	switch {
	case r.code != "":
		return text + ": " + r.code
	case r.status/100 == 3:
		return text + "; redirects are not followed, so give the final URL"
	default:
		return text
	}
}

// lasting reports whether it takes a person to mend it.
func (r *rejection) lasting() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests && r.status != http.StatusRequestTimeout
}

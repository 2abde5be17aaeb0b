// Package client is what an agent imports. Wrap puts a ledger and verified
// reads around a store's get, put and delete; Client speaks to the server.
package client

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	defaultRetryFor = 10 * time.Second
	// defaultPatience is how long the server may say nothing. It is past the
	// server's own time-outs, and past several keep-alives of a listing.
	defaultPatience = time.Minute
	idleConnections = 64
)

// Client speaks to one memvigil server. It is safe for concurrent use.
type Client struct {
	server   *url.URL
	token    string
	http     *http.Client
	tls      *tls.Config
	retryFor time.Duration
	patience time.Duration
}

// Option configures a Client.
type Option func(*Client)

// WithTLS gives an https server's CA, or the client's certificate for mutual TLS.
func WithTLS(config *tls.Config) Option { return func(c *Client) { c.tls = config } }

// WithHTTPClient sends requests through h. A Timeout on h also ends a listing that follows.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = h } }

// WithRetryFor sets how long after a request's first attempt another may
// begin. The default is 10 seconds, and zero means one attempt.
func WithRetryFor(d time.Duration) Option { return func(c *Client) { c.retryFor = d } }

// New returns a client of the server at serverURL. It does not connect yet.
func New(serverURL, token string, options ...Option) (*Client, error) {
	server, err := url.Parse(serverURL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("the server's URL must look like http://HOST:PORT or https://HOST:PORT")
	}
	// A token read from its file ends in a line break.
	if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }) {
		return nil, errors.New("the token is empty, or is more than one line")
	}
	c := &Client{server: server, token: token, retryFor: defaultRetryFor, patience: defaultPatience}
	for _, option := range options {
		option(c)
	}
	switch {
	case c.tls != nil && server.Scheme != "https":
		return nil, errors.New("WithTLS needs an https URL, or the token would travel in the clear")
	case c.tls != nil && c.http != nil:
		return nil, errors.New("WithTLS has no effect on the client of WithHTTPClient: give one of them")
	case c.http == nil:
		c.http = newHTTPClient(c.tls)
	}
	return c, nil
}

func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     config.Clone(),
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     30 * time.Second,
		},
		// Following a redirect would turn a POST into a GET, and drop its events.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

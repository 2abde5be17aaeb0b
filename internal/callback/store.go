// Package callback reaches a store through the user's own HTTP handler, by
// the contract of docs/integrations/callback.md.
package callback

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/connector"
)

const (
	defaultTimeout     = 10 * time.Second
	maxSecretFileBytes = 16 << 10
	maxHeaderBytes     = 64 << 10
)

// Store is safe for concurrent use.
type Store struct {
	name   string
	config config.Callback
	http   *http.Client
	// firstPause comes before the second attempt, and then doubles.
	firstPause time.Duration
}

var (
	_ connector.Connector = (*Store)(nil)
	_ connector.Deriver   = (*Store)(nil)
)

// New checks the settings and the secret file. It does not connect.
func New(store string, cfg config.Callback) (*Store, error) {
	// The URL is left out of errors, since it may hold a token.
	if u, err := url.Parse(cfg.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("store %q: callback.url must be an http:// or https:// address", store)
	}
	if cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout); cfg.Timeout < 0 {
		return nil, fmt.Errorf("store %q: callback.timeout must not be negative", store)
	}
	if _, err := readSecrets(cfg.SecretFile); err != nil {
		return nil, fmt.Errorf("store %q: %w", store, err)
	}
	// Values go to the configured address alone: no proxy, and no redirect.
	client := &http.Client{
		Transport:     &http.Transport{ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Store{name: store, config: cfg, http: client, firstPause: 250 * time.Millisecond}, nil
}

// Close drops idle connections.
func (s *Store) Close() { s.http.CloseIdleConnections() }

// readSecrets runs for every request, so that a rotation needs no restart.
func readSecrets(path string) (wire.Secrets, error) {
	if path == "" {
		return nil, errors.New("callback.secret_file is required")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("callback.secret_file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("callback.secret_file: %w", err)
	} else if len(text) > maxSecretFileBytes {
		return nil, fmt.Errorf("callback.secret_file %s is over the limit of %d bytes", path, maxSecretFileBytes)
	}
	secrets, err := wire.ParseSecrets(string(text))
	if err != nil {
		return nil, fmt.Errorf("callback.secret_file %s: %w", path, err)
	}
	return secrets, nil
}

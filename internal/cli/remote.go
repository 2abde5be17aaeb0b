package cli

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/tlsfault"
)

// retryFor covers a server that is just starting, without keeping a person
// long from the news that it is down.
const retryFor = 3 * time.Second

// Remote is the flags of a command that speaks to a running server.
type Remote struct {
	Server string `placeholder:"URL" env:"MEMVIGIL_SERVER" help:"The server (default: the configured address, or http://127.0.0.1:7411)."`
	Token  string `placeholder:"TOKEN" env:"MEMVIGIL_TOKEN" help:"Bearer token (default: admin.token in the data folder)."`
	Certificates
	Place

	// note goes into the record of what the command changes.
	note string
	// transport is nil until the server has been located.
	transport *http.Transport
}

func (r *Remote) connect() (*client.Client, error) {
	if err := r.fillIn(); err != nil {
		return nil, err
	}
	return client.New(r.Server, r.Token, client.WithRetryFor(retryFor), client.WithHTTPClient(r.http()))
}

// fillIn finds the server and the token as "up" with the same flags would make them.
func (r *Remote) fillIn() (err error) {
	var cfg config.Config
	if r.Server == "" || r.Token == "" {
		if cfg, err = config.Peek(r.source()); err != nil {
			return err
		}
	}
	if r.Token == "" {
		if r.Token, err = app.AdminToken(cfg.Data); err != nil {
			return fmt.Errorf("no token: give --token or MEMVIGIL_TOKEN, or the server's --data or --config (%w)", err)
		}
	}
	return r.locate(cfg)
}

// advise adds what to do about the commonest failures.
func advise(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf(`cannot reach the server: %w; start it with "memvigil up", or give --server`, op)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w; give its CA with --ca or MEMVIGIL_CA", err)
	}
	if refused, ok := errors.AsType[*client.RefusedError](err); ok && refused.Field == tlsfault.Field {
		return fmt.Errorf("%w; check --client-cert and --client-key", err)
	} else if ok && refused.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w; check --token, MEMVIGIL_TOKEN or --data", err)
	}
	return err
}

// warnUnprotected keeps an empty listing from passing for a clean store.
func warnUnprotected(w io.Writer) func(store string) {
	return func(store string) {
		fmt.Fprintf(w, "Store %s is unprotected: it has no owner, so a change outside a lease raises no divergence.\n", word(store))
	}
}

// warnOf prints the server's warnings without their codes. A follow that
// connects again is told the same again, and that is printed once a minute.
func warnOf(w io.Writer) func(warning string) {
	var last time.Time
	return func(warning string) {
		code, text, _ := strings.Cut(warning, ": ")
		if code == "detector_behind" {
			if time.Since(last) < time.Minute {
				return
			}
			last = time.Now()
		}
		fmt.Fprintf(w, "Warning: %s.\n", escape(text))
	}
}

// listed is a verdict whose JSON form has its cursor, as the server's has.
type listed client.Entry

func (l listed) MarshalJSON() ([]byte, error) {
	verdict, err := json.Marshal(l.Verdict)
	if err != nil {
		return nil, err
	}
	cursor, err := json.Marshal(l.Cursor)
	return fmt.Appendf(verdict[:len(verdict)-1], `,"cursor":%s}`, cursor), err
}

func (o Output) printEntry(w io.Writer, entry client.Entry) error {
	return o.print(w, listed(entry), func() string { return verdictText(&entry.Verdict) })
}

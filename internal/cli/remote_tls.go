package cli

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/certs"
	"github.com/memvigil/memvigil/internal/config"
)

// Certificates is the flags of TLS to the server.
type Certificates struct {
	CA         string `name:"ca" placeholder:"FILE" env:"MEMVIGIL_CA" help:"The CA of the server's certificate (default: the system's, and the configured certificate)."`
	ClientCert string `placeholder:"FILE" env:"MEMVIGIL_CLIENT_CERT" help:"Certificate for mutual TLS."`
	ClientKey  string `placeholder:"FILE" env:"MEMVIGIL_CLIENT_KEY" help:"Its key, if that is in another file."`
}

// locate settles the server's URL and how to reach it. cfg is needed only if no server was given.
func (r *Remote) locate(cfg config.Config) error {
	if r.transport != nil {
		return nil
	}
	secure, own := r.Certificates != Certificates{}, r.Server == ""
	switch {
	case own:
		r.Server = app.URL(cfg)
	case !strings.Contains(r.Server, "://") && secure:
		r.Server = "https://" + r.Server
	case !strings.Contains(r.Server, "://"):
		r.Server = "http://" + r.Server
	}
	server, err := url.Parse(r.Server)
	if err != nil || server.User != nil { // It is not quoted, since it may hold a password.
		return errors.New("--server must look like http://HOST:PORT or https://HOST:PORT")
	}
	if secure && server.Scheme != "https" {
		return errors.New("a CA or a client certificate is given, but the server's URL is not https, so the token would travel in the clear")
	}
	settings, err := certs.Client(certs.File{Setting: "--ca", Path: r.CA},
		certs.File{Setting: "--client-cert", Path: r.ClientCert}, certs.File{Setting: "--client-key", Path: r.ClientKey})
	if err != nil {
		return err
	}
	if own && cfg.TLS != nil {
		// If this user may not read the certificate, the CA can still do.
		_ = certs.TrustOwn(settings, cfg.TLS, server.Hostname())
	}
	r.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings, IdleConnTimeout: patience / 2, TLSHandshakeTimeout: patience}
	return nil
}

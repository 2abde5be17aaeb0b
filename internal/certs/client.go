package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/internal/config"
)

// Client trusts ca, or else the system's roots, and presents cert. Any may have
// no Path, and with none for key, that is in cert's file.
func Client(ca, cert, key File) (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca.Path != "" {
		roots, err := loadPool(ca)
		if err != nil {
			return nil, err
		}
		cfg.RootCAs = roots.get()
	}
	switch {
	case cert.Path == "" && key.Path != "":
		return nil, fmt.Errorf("%s needs %s", key.Setting, cert.Setting)
	case cert.Path == "":
		return cfg, nil
	case key.Path == "":
		key.Path = cert.Path
	}
	pair, err := loadPair(cert, key)
	if err != nil {
		return nil, err
	}
	cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.get(), nil }
	return cfg, nil
}

// TrustOwn fits cfg to the server whose configuration is at hand, at host. Without
// a CA it also trusts that server's certificate. It asks for a name that the
// certificate has, since a listening address seldom is one.
func TrustOwn(cfg *tls.Config, server *config.ServerTLS, host string) error {
	text, err := config.ReadText("tls.cert", server.Cert)
	if err != nil {
		return err
	}
	block, rest := pem.Decode(text)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return fmt.Errorf("tls.cert: %s holds no PEM certificate", server.Cert)
	}
	own, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return fmt.Errorf("tls.cert: %w", err)
	}
	if cfg.RootCAs == nil {
		if cfg.RootCAs, err = x509.SystemCertPool(); err != nil {
			cfg.RootCAs = x509.NewCertPool()
		}
		cfg.RootCAs.AddCert(own)
	}
	switch {
	case own.VerifyHostname(host) == nil:
	case len(own.DNSNames) > 0:
		cfg.ServerName = strings.Replace(own.DNSNames[0], "*", "memvigil", 1)
	case len(own.IPAddresses) > 0:
		cfg.ServerName = own.IPAddresses[0].String()
	}
	return nil
}

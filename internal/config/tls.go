package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Client reads the PEM files. For a nil t, which is plain text, it returns nil.
func (t *TLS) Client() (*tls.Config, error) { return t.ClientAt("kafka.tls") }

// ClientAt is Client for the section that errors should name.
func (t *TLS) ClientAt(path string) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	client := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, fmt.Errorf("%s.ca: %w", path, err)
		}
		client.RootCAs = x509.NewCertPool()
		if !client.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s.ca: %s holds no PEM certificate", path, t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("%s.cert and key: %w", path, err)
		}
		client.Certificates = []tls.Certificate{pair}
	}
	return client, nil
}

// Package tlsfault tells a mistake in the settings of TLS from an outage, for
// the client and for programs that make their own requests.
package tlsfault

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// Field is that of a refusal for want of a good client certificate.
const Field = "client_certificate"

// Err is wrapped around each fault.
var Err = errors.New("no TLS connection to the server")

// Explain wraps Err around an error of a request if waiting will not mend it.
func Explain(err error) error {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w: its certificate is from an unknown CA: %w", Err, unknown)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", Err, bad)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%w: that port does not speak TLS, so its URL may begin with http://", Err)
	}
	// A proxy in front may refuse a certificate in the handshake. Alerts have no type to test for.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		for _, word := range []string{"certificate", "handshake failure", "protocol version"} {
			if strings.Contains(alert.Error(), word) {
				return fmt.Errorf("%w: it refused the handshake: %w", Err, alert)
			}
		}
	}
	return err
}

// InReply returns an error if a reply is that of a TLS port to plain HTTP.
func InReply(status int, body []byte) error {
	if status == http.StatusBadRequest && strings.HasPrefix(string(body), "Client sent an HTTP request to an HTTPS server") {
		return fmt.Errorf("%w: that port speaks only TLS, so its URL must begin with https://", Err)
	}
	return nil
}

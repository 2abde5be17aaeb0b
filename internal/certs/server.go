package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

var errNoCertificate = errors.New("this server requires a client certificate, and none was sent")

// Server is the certificates that HTTP is served with. A nil one is plain HTTP.
type Server struct {
	pair *renewed[tls.Certificate]
	// callers is nil unless TLS is mutual.
	callers *renewed[x509.CertPool]
}

// NewServer reads the files. For a nil cfg it returns nil.
func NewServer(cfg *config.ServerTLS) (s *Server, err error) {
	if cfg == nil {
		return nil, nil
	}
	s = &Server{}
	if s.pair, err = loadPair(File{"tls.cert", cfg.Cert}, File{"tls.key", cfg.Key}); err == nil && cfg.ClientCA != "" {
		s.callers, err = loadPool(File{"tls.client_ca", cfg.ClientCA})
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Expires is when the server's present certificate does.
func (s *Server) Expires() time.Time { return s.pair.get().Leaf.NotAfter }

// Listen puts TLS on a listener. The handshake proves that a caller has its
// certificate's key, and Verify judges the certificate: a refusal in the handshake
// would shut out probes, and reaches most clients as a reset that looks like an outage.
func (s *Server) Listen(plain net.Listener) net.Listener {
	if s == nil {
		return plain
	}
	cfg := &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.pair.get(), nil },
	}
	if s.callers != nil {
		cfg.ClientAuth = tls.RequestClientCert
	}
	return tls.NewListener(lingering{plain}, cfg)
}

// proof is that a connection's certificate is good until a time, by these CAs.
type proof struct {
	callers *x509.CertPool
	until   time.Time
}

type proofKey struct{}

// ConnContext, as an http.Server's, spares Verify its work on a connection's later requests.
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, proofKey{}, new(atomic.Pointer[proof]))
}

// Verify says why a request's caller is not one that client_ca vouches for now.
func (s *Server) Verify(req *http.Request) error {
	if s == nil || s.callers == nil {
		return nil
	}
	if req.TLS == nil || len(req.TLS.PeerCertificates) == 0 {
		return errNoCertificate
	}
	callers := s.callers.get()
	kept, ok := req.Context().Value(proofKey{}).(*atomic.Pointer[proof])
	if !ok {
		kept = new(atomic.Pointer[proof])
	}
	if p := kept.Load(); p != nil && p.callers == callers && time.Now().Before(p.until) {
		return nil
	}
	p, err := prove(req.TLS.PeerCertificates, callers)
	kept.Store(p)
	return err
}

func prove(sent []*x509.Certificate, callers *x509.CertPool) (*proof, error) {
	options := x509.VerifyOptions{Roots: callers, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range sent[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := sent[0].Verify(options)
	if err != nil {
		return nil, fmt.Errorf("this server does not accept the client certificate: %w", err)
	}
	p := &proof{callers, sent[0].NotAfter}
	for _, cert := range chains[0] {
		if cert.NotAfter.Before(p.until) {
			p.until = cert.NotAfter
		}
	}
	return p, nil
}

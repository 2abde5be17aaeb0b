// Package certs makes the TLS settings of the HTTP server and of the commands
// from PEM files, and reads the files again when they are renewed.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

// reloadEvery is how soon a renewed file is in use.
const reloadEvery = time.Second

// File is a PEM file, and the setting or flag that names it.
type File struct{ Setting, Path string }

// renewed is what some files hold. While they are unusable, as halfway through
// a renewal, it stays what they last held.
type renewed[T any] struct {
	files []File
	parse func(texts [][]byte) (*T, error)

	mu      sync.Mutex
	value   *T
	text    []byte
	checked time.Time
	warned  string
}

func load[T any](parse func([][]byte) (*T, error), files ...File) (*renewed[T], error) {
	r := &renewed[T]{files: files, parse: parse, checked: time.Now()}
	return r, r.read()
}

func (r *renewed[T]) get() *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < reloadEvery {
		return r.value
	}
	was, err := r.value, r.read()
	switch r.checked = time.Now(); {
	case err != nil && err.Error() != r.warned:
		r.warned = err.Error()
		slog.Warn("keeping the certificates that were read before", "error", err)
	case r.value != was:
		r.warned = ""
		slog.Info("read the renewed certificates", "file", r.files[0].Path)
	}
	return r.value
}

func (r *renewed[T]) read() error {
	texts := make([][]byte, len(r.files))
	for i, file := range r.files {
		var err error
		if texts[i], err = config.ReadText(file.Setting, file.Path); err != nil {
			return err
		}
	}
	text := bytes.Join(texts, nil)
	if r.value != nil && bytes.Equal(text, r.text) {
		return nil
	}
	value, err := r.parse(texts)
	if err == nil {
		r.value, r.text = value, text
	}
	return err
}

func loadPair(cert, key File) (*renewed[tls.Certificate], error) {
	return load(func(texts [][]byte) (*tls.Certificate, error) {
		if bytes.Contains(texts[1], []byte("ENCRYPTED")) {
			return nil, fmt.Errorf("%s: %s has a passphrase; take it off with openssl pkey", key.Setting, key.Path)
		}
		pair, err := tls.X509KeyPair(texts[0], texts[1])
		if err != nil {
			return nil, fmt.Errorf("%s %s and %s %s: %w", cert.Setting, cert.Path, key.Setting, key.Path, err)
		}
		return &pair, nil
	}, cert, key)
}

func loadPool(ca File) (*renewed[x509.CertPool], error) {
	return load(func(texts [][]byte) (*x509.CertPool, error) {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(texts[0]) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", ca.Setting, ca.Path)
		}
		return pool, nil
	}, ca)
}

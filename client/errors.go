package client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/memvigil/memvigil/internal/tlsfault"
)

var (
	// ErrNotFound means that the key is absent. A Backend's Get returns it, and
	// a Store's Get does once the absence is verified.
	ErrNotFound = errors.New("the key is not in the store")
	// ErrNotWritten means that a put or delete certainly did not happen. A
	// Backend wraps it around such an error, and never around a time-out. A
	// Store also returns it when it could not log the intent.
	ErrNotWritten = errors.New("the store was not changed")
	// ErrUnacknowledged means that the store did take a put or delete, but the
	// server could not be told. There is no need to write again.
	ErrUnacknowledged = errors.New("the store was changed, but memvigil could not be told")
	// ErrUnverified means that a read, or the read after a delete, got no
	// final answer: the server is down, or kept asking for another read.
	ErrUnverified = errors.New("the read could not be verified")
	// ErrNotForgotten means that the store reported a delete, and still has the key.
	ErrNotForgotten = errors.New("the store still holds the key after its delete")
	// ErrTLS means that the server's certificate is not trusted, or that the URL
	// has the wrong scheme. It is not retried. A client certificate that memvigil
	// does not accept is a RefusedError with status 401.
	ErrTLS = tlsfault.Err
)

// WithheldError means that the key is quarantined. It says nothing of whether
// the key exists: do not treat it as absent.
type WithheldError struct {
	Store, Key string
	// Findings are the open findings that hold the key.
	Findings []string
}

func (e *WithheldError) Error() string {
	return fmt.Sprintf("key %q of store %q is withheld (findings: %s)", e.Key, e.Store, strings.Join(e.Findings, ", "))
}

// RefusedError is the server's reply to a request that it did not serve.
type RefusedError struct {
	// Status is the HTTP status code.
	Status  int
	Message string
	// Line numbers the event at fault from 1, and Field names its field.
	// Either may be zero.
	Line  int
	Field string
}

func (e *RefusedError) Error() string {
	status := fmt.Sprintf("the server replied %d %s", e.Status, http.StatusText(e.Status))
	if e.Message == "" {
		return status
	}
	return status + ": " + e.Message
}

// passing covers a busy server, and a proxy in front of one that restarts.
func (e *RefusedError) passing() bool {
	switch e.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	default:
		return false
	}
}

package ingest

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"time"
)

const maxRetryAfter = time.Hour

// refusal is the reply to a request that was not served.
type refusal struct {
	status int
	// retryAfter is the least wait, where it is known.
	retryAfter time.Duration

	Message string `json:"error"`
	Line    int    `json:"line,omitempty"`
	Field   string `json:"field,omitempty"`
}

func refuse(status int, message string) *refusal { return &refusal{status: status, Message: message} }

func unavailable(cause error) *refusal { return refuse(http.StatusServiceUnavailable, cause.Error()) }

func refuseField(status int, field, cause string) *refusal {
	return &refusal{status: status, Message: field + ": " + cause, Field: field}
}

func (r *refusal) retryable() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests
}

func (r *refusal) write(w http.ResponseWriter) {
	if r.retryable() {
		seconds := math.Ceil(min(r.retryAfter, maxRetryAfter).Seconds())
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(seconds))))
	}
	if r.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="memvigil"`)
	}
	writeJSON(w, r.status, r)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

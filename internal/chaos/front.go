package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// pausedAttemptFor is how long a paused ingest has to reply, so that it wakes
// up with requests that have since gone to the other.
const pausedAttemptFor = 4 * time.Second

// receipt is an event that ingest has acknowledged.
type receipt struct {
	ID   string
	Type schemas.Type
	Key  string
}

// front is the load balancer before the ingests. It sends each attempt to the
// next, dead or alive, and keeps what they have acknowledged and answered.
type front struct {
	ingests        []*member
	patient, hasty http.RoundTripper
	turn           atomic.Uint64

	mu       sync.Mutex
	receipts []receipt
	told     []schemas.Answer
}

func newFront(ingests []*member) *front {
	return &front{ingests: ingests, patient: &http.Transport{MaxIdleConnsPerHost: 64}, hasty: &http.Transport{ResponseHeaderTimeout: pausedAttemptFor}}
}

func (f *front) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	ingest, transport := f.ingests[f.turn.Add(1)%copies], f.patient
	if request.URL.Host = strings.TrimPrefix(ingest.URL, "http://"); ingest.paused.Load() {
		transport = f.hasty
	}
	response, err := transport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK || request.URL.Path != "/v1/events" {
		return response, err
	}
	reply, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(reply))
	sent, err := request.GetBody()
	if err == nil {
		err = f.keep(sent, reply)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (f *front) keep(sent io.Reader, reply []byte) error {
	var body struct{ Answers []schemas.Answer }
	if err := json.Unmarshal(reply, &body); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.told = append(f.told, body.Answers...)
	for events := json.NewDecoder(sent); events.More(); {
		var r receipt
		if err := events.Decode(&r); err != nil {
			return err
		}
		f.receipts = append(f.receipts, r)
	}
	return nil
}

package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/schemas"
)

func serve(t *testing.T, handler http.HandlerFunc, options ...Option) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL, "s3cret\n", options...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// fake is a server with scripted faults and a store, sharing one history.
type fake struct {
	mu      sync.Mutex
	history []string
	events  []*schemas.Event
	bodies  strings.Builder
	// down is the type of event that gets a 503.
	down schemas.Type
	// answers are given in turn, and the last one from then on.
	answers []string
	values  map[string]string
}

func newFake(t *testing.T, defaults ...Detail) (*fake, *Store[string]) {
	f := &fake{answers: []string{schemas.Serve}, values: map[string]string{}}
	return f, Wrap(serve(t, f.ServeHTTP, WithRetryFor(0)), "mem", Backend[string]{f.get, f.put, f.remove}, defaults...)
}

func (f *fake) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	accepted, answers := 0, []schemas.Answer{}
	for reader := input.NewReader(io.TeeReader(req.Body, &f.bodies), 0); ; accepted++ {
		e, _, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || e.Type == f.down {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		f.history, f.events = append(f.history, string(e.Type)), append(f.events, e)
		if e.Type == schemas.TypeRead {
			answers = append(answers, schemas.Answer{Read: e.ID, Answer: f.answers[0], Findings: []string{"f1"}})
			f.answers = f.answers[min(1, len(f.answers)-1):]
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"accepted": accepted, "answers": answers})
}

func (f *fake) get(_ context.Context, key string) (string, *int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = append(f.history, "GET")
	value, ok := f.values[key]
	if !ok {
		return "", nil, ErrNotFound
	}
	return value, new(int64(7)), nil
}

func (f *fake) put(_ context.Context, key, value string) (*int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history, f.values[key] = append(f.history, "PUT"), value
	return new(int64(7)), nil
}

func (f *fake) remove(_ context.Context, key string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = append(f.history, "DELETE")
	if _, ok := f.values[key]; !ok {
		return ErrNotFound
	}
	delete(f.values, key)
	return nil
}

func (f *fake) expect(t *testing.T, want string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Join(f.history, " "); got != want {
		t.Errorf("history is %q, want %q", got, want)
	}
}

// expectOutcome checks that err is want, and none of the other outcomes.
func expectOutcome(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	for _, other := range []error{ErrNotFound, ErrNotWritten, ErrUnacknowledged, ErrUnverified, ErrNotForgotten} {
		if errors.Is(err, other) && !errors.Is(want, other) {
			t.Errorf("%v is also %v", err, other)
		}
	}
}

package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/internal/tlsfault"
)

const maxRefusalBytes = 64 << 10

var errSilent = errors.New("the server has stopped responding")

// retrying repeats attempt while its failure may pass. The error is always the
// last attempt's, so that it names the cause.
func (c *Client) retrying(ctx context.Context, attempt func() error) error {
	pauses := newPauses(50*time.Millisecond, 2*time.Second)
	deadline := time.Now().Add(c.retryFor)
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil || !mayPass(err) {
			return err
		}
		pause := pauses.NextBackOff()
		if busy, ok := errors.AsType[*refusal](err); ok {
			pause += busy.retryAfter
		}
		if time.Until(deadline) < pause {
			return err
		}
		if stopped := sleep(ctx, pause); stopped != nil {
			return fmt.Errorf("%w, after: %w", stopped, err)
		}
	}
}

func mayPass(err error) bool {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.passing()
	}
	return !errors.Is(err, ErrTLS) && !errors.Is(err, errBadReply)
}

func newPauses(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.25}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// request makes one attempt, and returns the reply if its status is 200.
func (c *Client) request(ctx context.Context, method, path string, query url.Values, body []byte) (*reply, error) {
	target := c.server.JoinPath(path)
	target.RawQuery = query.Encode()
	ctx, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		req.Header.Set("Content-Type", "application/x-ndjson")
	}
	r := &reply{cancel: cancel, patience: c.patience, watchdog: time.AfterFunc(c.patience, func() { cancel(errSilent) })}
	r.response, err = c.http.Do(req) //nolint:bodyclose // reply.close does.
	if r.watchdog.Stop(); err != nil {
		cancel(nil)
		return nil, tlsfault.Explain(err)
	}
	if r.response.StatusCode != http.StatusOK {
		defer r.close()
		return nil, r.refusal()
	}
	return r, nil
}

// reply is a response whose body fails when the server falls silent, however
// long the caller takes between reads.
type reply struct {
	response *http.Response
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration
}

func (r *reply) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.patience)
	defer r.watchdog.Stop()
	return r.response.Body.Read(p)
}

func (r *reply) close() {
	_ = r.response.Body.Close()
	r.cancel(nil)
}

// refusal is a RefusedError, with the pause that the server asked for.
type refusal struct {
	*RefusedError
	retryAfter time.Duration
}

func (r *refusal) Unwrap() error { return r.RefusedError }

func (r *reply) refusal() error {
	var body struct {
		Error string `json:"error"`
		Line  int    `json:"line"`
		Field string `json:"field"`
	}
	text, _ := io.ReadAll(io.LimitReader(r, maxRefusalBytes))
	if err := tlsfault.InReply(r.response.StatusCode, text); err != nil {
		return err
	}
	_ = json.Unmarshal(text, &body) // A proxy's page leaves just the status.
	seconds, _ := strconv.ParseUint(r.response.Header.Get("Retry-After"), 10, 16)
	return &refusal{
		&RefusedError{Status: r.response.StatusCode, Message: body.Error, Line: body.Line, Field: body.Field},
		time.Duration(seconds) * time.Second,
	}
}

package callback

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/connector"
)

const (
	maxAttempts = 4
	// No attempt begins later than retryFor after the first: the reconciler comes back.
	retryFor = 15 * time.Second
)

// call is one request, through all its attempts.
type call struct {
	*Store
	id      string
	body    []byte
	secrets wire.Secrets
	// doubt means that a failed attempt may have been carried out.
	doubt bool
}

// send reports doubt also beside a reply, if an earlier attempt left it.
func (s *Store) send(ctx context.Context, request wire.Request) (reply *wire.Reply, doubt bool, err error) {
	request.Version, request.Store = wire.Version, s.name
	c := &call{Store: s, id: "msg_" + rand.Text()}
	if c.body, err = wire.Marshal(request); err != nil {
		return nil, false, refused("the request holds a value that is not JSON")
	} else if len(c.body) > wire.MaxBodyBytes {
		return nil, false, fmt.Errorf("%w: the request has %d bytes, and the limit is %d", errTooLarge, len(c.body), wire.MaxBodyBytes)
	}
	if c.secrets, err = readSecrets(s.config.SecretFile); err == nil {
		reply, err = c.retrying(ctx)
	}
	if err != nil {
		err = fmt.Errorf("callback %s: %w", request.Type, err)
	}
	return reply, c.doubt, err
}

func (c *call) retrying(ctx context.Context) (*wire.Reply, error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: c.firstPause, MaxInterval: retryFor, Multiplier: 2, RandomizationFactor: 0.5}
	deadline := time.Now().Add(retryFor)
	for n := 1; ; n++ {
		reply, err := c.attempt(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		down, passing := errors.AsType[*outage](err)
		if !passing {
			return reply, err
		}
		pause := pauses.NextBackOff() + down.retryAfter
		if n == maxAttempts || time.Until(deadline) < pause {
			return nil, fmt.Errorf("%w (attempt %d)", err, n)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

func (c *call) attempt(ctx context.Context) (*wire.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	attempt := wire.Attempt{ID: c.id, Timestamp: strconv.FormatInt(time.Now().Unix(), 10)}
	response, body, err := c.post(ctx, attempt) //nolint:bodyclose // post does.
	if err != nil {
		c.doubt = c.doubt || connected.Load()
		return nil, c.unreachable(err)
	}
	return c.judge(attempt, response, body)
}

func (c *call) post(ctx context.Context, attempt wire.Attempt) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.URL, bytes.NewReader(c.body))
	if err != nil {
		return nil, nil, err
	}
	attempt.SetHeaders(req.Header)
	req.Header.Set(wire.SignatureHeader, c.secrets.Sign(attempt.Request(), c.body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "memvigil")
	response, err := c.http.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxBodyBytes+1))
	return response, body, err
}

// judge takes nothing but a failure's status from a reply that is not signed.
func (c *call) judge(attempt wire.Attempt, response *http.Response, body []byte) (*wire.Reply, error) {
	status := response.StatusCode
	signed := c.secrets.Verify(response.Header.Get(wire.SignatureHeader), attempt.Reply(status), body)
	var reply wire.Reply
	readable := signed && json.Unmarshal(body, &reply) == nil
	if response.Header.Get(wire.ErrorsHeader) != wire.PublicErrors {
		hideErrors(&reply)
	}
	switch {
	case status == http.StatusOK && readable:
		return &reply, nil
	case status == http.StatusNotImplemented && signed:
		return nil, fmt.Errorf("%w: %s", connector.ErrUnsupported, describe(status, reply.Error))
	case status == http.StatusTooManyRequests:
		return nil, &outage{describe(status, reply.Error), RetryAfter(response.Header)}
	case status >= 300 && status < 500 && status != http.StatusRequestTimeout:
		return nil, refusal(status, reply.Error)
	}
	c.doubt = true
	switch {
	case status >= 300:
		return nil, &outage{describe(status, reply.Error), RetryAfter(response.Header)}
	case len(body) > wire.MaxBodyBytes:
		return nil, fmt.Errorf("%w: the reply is over the limit of %d bytes", errTooLarge, wire.MaxBodyBytes)
	case !signed:
		return nil, errors.New("the reply is not signed for this request with a secret of callback.secret_file")
	}
	return nil, broken("it is not status 200 with a JSON object whose fields have the right types")
}

package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/tlsfault"
)

const (
	// maxLine leaves room for the largest record, with every byte escaped.
	maxLine = 8 << 20
	// patience is how long a listing may say nothing: several keep-alives.
	patience = time.Minute
)

var errSilent = errors.New("the server has stopped responding")

// signer says who runs the command, and why. The server records it as a claim.
type signer struct {
	note string
	next http.RoundTripper
}

func (s signer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	name := os.Getenv("USER")
	if who, err := user.Current(); err == nil {
		name = who.Username
	}
	req.Header.Set(ingest.UserHeader, url.PathEscape(fmt.Sprintf("%.32s", strings.ToValidUTF8(name, "?"))))
	if s.note != "" {
		req.Header.Set(ingest.NoteHeader, url.PathEscape(s.note))
	}
	return s.next.RoundTrip(req)
}

// http is for a server that has been located. It follows no redirect, which would turn a POST into a GET.
func (r *Remote) http() *http.Client {
	return &http.Client{Transport: signer{r.note, r.transport}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// lines hands each line of a listing to each, until that has seen the end.
func (r *Remote) lines(ctx context.Context, console *Console, path string, query url.Values, each func([]byte) (end bool, err error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	body, err := r.open(ctx, console, path, query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Buffer(nil, maxLine); lines.Scan(); watchdog.Reset(patience) {
		if watchdog.Stop(); len(lines.Bytes()) == 0 {
			continue
		}
		if end, err := each(lines.Bytes()); end || err != nil {
			return err
		}
	}
	return fmt.Errorf("the answer was cut short: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// call posts an object, or gets if that is nil, and waits however long the server takes.
func (r *Remote) call(ctx context.Context, console *Console, path string, object, reply any) (err error) {
	var text []byte
	if object != nil {
		if text, err = json.Marshal(object); err != nil {
			return err
		}
	}
	body, err := r.open(ctx, console, path, nil, text)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxLine)).Decode(reply); err != nil {
		return fmt.Errorf("the reply was cut short, or is not memvigil's: %w", err)
	}
	return nil
}

func (r *Remote) open(ctx context.Context, console *Console, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	if _, err := r.connect(); err != nil {
		return nil, err
	}
	reply, err := backoff.Retry(ctx, func() (io.ReadCloser, error) { return r.attempt(ctx, path, query, body, warnOf(console.Err)) },
		backoff.WithMaxElapsedTime(retryFor))
	return reply, advise(err)
}

func (r *Remote) attempt(ctx context.Context, path string, query url.Values, body []byte, warn func(string)) (io.ReadCloser, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.Server, bytes.NewReader(body))
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	req.URL.Path, req.URL.RawQuery = strings.TrimSuffix(req.URL.Path, "/")+path, query.Encode()
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.Token))
	resp, err := r.http().Do(req)
	if err = tlsfault.Explain(err); errors.Is(err, client.ErrTLS) {
		return nil, backoff.Permanent(err)
	} else if err != nil {
		return nil, err
	}
	for _, warning := range resp.Header.Values("Memvigil-Warning") {
		warn(warning)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var reply struct{ Error, Field string }
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxLine))
	if err := tlsfault.InReply(resp.StatusCode, text); err != nil {
		return nil, backoff.Permanent(err)
	}
	_ = json.Unmarshal(text, &reply) // A proxy's page leaves just the status.
	if err = (&client.RefusedError{Status: resp.StatusCode, Message: reply.Error, Field: reply.Field}); isFinal(err) {
		err = backoff.Permanent(err)
	}
	return nil, err
}

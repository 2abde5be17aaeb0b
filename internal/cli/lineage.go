package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/view"
)

const (
	// maxTraceLine leaves room for the largest record, with every byte escaped.
	maxTraceLine = 8 << 20
	// tracePatience is how long the server may say nothing: several keep-alives.
	tracePatience = time.Minute
)

// lineage hands each line of a trace or a dry run to each, the end line too.
// If the answer is not whole, it returns an error.
func (r *Remote) lineage(ctx context.Context, console *Console, path string, query url.Values, each func(*view.Line) error) error {
	if _, err := r.connect(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(tracePatience, func() { cancel(errors.New("the server has stopped responding")) })
	defer watchdog.Stop()
	body, err := backoff.Retry(ctx, func() (io.ReadCloser, error) { return r.openLineage(ctx, path, query, warnOf(console.Err)) },
		backoff.WithMaxElapsedTime(retryFor))
	if err != nil {
		return advise(err)
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Buffer(nil, maxTraceLine); lines.Scan(); watchdog.Reset(tracePatience) {
		if watchdog.Stop(); len(lines.Bytes()) == 0 {
			continue
		}
		if end, err := takeLine(lines.Bytes(), each); end || err != nil {
			return err
		}
	}
	return fmt.Errorf("the answer was cut short: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

func takeLine(text []byte, each func(*view.Line) error) (end bool, err error) {
	var line struct {
		view.Line
		Error string `json:"error"`
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return true, fmt.Errorf("the answer was cut short, or is not a trace: %w", err)
	}
	if line.Error != "" {
		return true, errors.New("the answer was cut short: " + line.Error)
	}
	if err := each(&line.Line); err != nil || line.Totals == nil {
		return false, err
	}
	if line.Totals.CutOff != "" {
		return true, errors.New("the answer is incomplete: " + line.Totals.CutOff)
	}
	return true, nil
}

func (r *Remote) openLineage(ctx context.Context, path string, query url.Values, warn func(string)) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Server, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	req.URL.Path, req.URL.RawQuery = strings.TrimSuffix(req.URL.Path, "/")+path, query.Encode()
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.Token))
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		for _, warning := range resp.Header.Values("Memvigil-Warning") {
			warn(warning)
		}
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var reply struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxTraceLine)).Decode(&reply) // A proxy's page leaves just the status.
	if err = (&client.RefusedError{Status: resp.StatusCode, Message: reply.Error}); isFinal(err) {
		err = backoff.Permanent(err)
	}
	return nil, err
}

func entries(n int) string {
	if n == 1 {
		return "1 entry"
	}
	return fmt.Sprintf("%d entries", n)
}

func hiddenText(t *view.Totals) string {
	if t.Hidden == 0 {
		return ""
	}
	return fmt.Sprintf(" Not shown, being outside this token's stores or prefixes: %s.", entries(t.Hidden))
}

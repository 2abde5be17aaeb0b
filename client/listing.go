package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// maxLineBytes leaves room for the largest record, with every byte escaped.
const maxLineBytes = 8 << 20

// Query narrows a listing. A zero field does not.
type Query struct {
	Store, Key string
	Limit      int
	// Cursor resumes after the entry that carried it.
	Cursor string

	// The next four are for Verdicts only. Kind and Severity may each name
	// several, with commas between.
	Kind, Severity string
	Since          time.Time
	// Follow waits for new verdicts until the context ends.
	Follow bool

	// Unprotected, if set, is first called with each store that has no owner.
	// An empty listing says little about those.
	Unprotected func(store string)
	// Warn, if set, is called with each other reason why the listing may say too
	// little, as "CODE: TEXT". A follow calls it again when a new one arises.
	Warn func(warning string)
}

// Entry is a line of a listing.
type Entry struct {
	Verdict schemas.Verdict
	Cursor  string
}

// Verdicts lists verdicts. If the listing is not whole, its last item is an error.
func (c *Client) Verdicts(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return c.list(ctx, "v1/verdicts", q)
}

// Quarantine lists the verdicts of the open withholding findings. If the
// listing is not whole, its last item is an error.
func (c *Client) Quarantine(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return c.list(ctx, "v1/quarantine", q)
}

func (q Query) values() url.Values {
	values := url.Values{}
	set := func(name, value string, given bool) {
		if given && value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]string{"store": q.Store, "key": q.Key, "kind": q.Kind, "severity": q.Severity, "cursor": q.Cursor} {
		set(name, value, true)
	}
	set("since", q.Since.UTC().Format(time.RFC3339Nano), !q.Since.IsZero())
	set("limit", strconv.Itoa(q.Limit), q.Limit != 0)
	set("follow", "true", q.Follow)
	return values
}

func (c *Client) list(ctx context.Context, path string, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var r *reply
		err := c.retrying(ctx, func() (err error) {
			r, err = c.request(ctx, http.MethodGet, path, q.values(), nil)
			return err
		})
		if err == nil {
			defer r.close()
			q.report(r.response.Header)
			err = q.each(r, yield)
		}
		if err != nil {
			yield(Entry{}, err)
		}
	}
}

func (q Query) warn(warning string) {
	if q.Warn != nil {
		q.Warn(warning)
	}
}

func (q Query) report(header http.Header) {
	for _, warning := range header.Values("Memvigil-Warning") {
		q.warn(warning)
	}
	for _, escaped := range header.Values("Memvigil-Unprotected") {
		if store, err := url.PathUnescape(escaped); err == nil && q.Unprotected != nil {
			q.Unprotected(store)
		}
	}
}

func (q Query) each(body io.Reader, yield func(Entry, error) bool) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	count := 0
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		entry, warning, err := parseEntry(lines.Bytes())
		if err != nil {
			return errors.Join(err, lines.Err())
		}
		if warning != "" {
			q.warn(warning)
			continue
		}
		if count++; !yield(entry, nil) {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("the listing was cut short: %w", err)
	}
	if q.Follow && (q.Limit == 0 || count < q.Limit) {
		return errors.New("the listing was cut short: the server closed it")
	}
	return nil
}

func parseEntry(line []byte) (entry Entry, warning string, err error) {
	var head struct{ Type, Error, Warning, Cursor string }
	if json.Unmarshal(line, &head) != nil || head.Type == "" {
		return entry, "", errors.New("the listing was cut short, or has a line that is not a verdict")
	}
	if head.Type == "error" {
		return entry, "", errors.New("the listing was cut short: " + head.Error)
	}
	if head.Type == "warning" {
		return entry, head.Warning, nil
	}
	entry.Cursor = head.Cursor
	err = entry.Verdict.UnmarshalJSON(line)
	return entry, "", err
}

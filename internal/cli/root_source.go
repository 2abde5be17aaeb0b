package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/ingest"
)

const maxReceiptBytes = 64 << 10

// RootSource is the flags that say where a store's root comes from, if ingest cannot scan it.
type RootSource struct {
	Rows  *string `placeholder:"FILE" xor:"root" help:"The store's whole listing: JSON objects with key, and value or hash. - is standard input."`
	Root  *string `placeholder:"ROOT" xor:"root" help:"The root that the store's own auditor computed."`
	Taken moment  `placeholder:"WHEN" help:"When the listing or root began to be made: RFC 3339, or how long ago (default: the file's time, or now)."`
}

// submit has the server send a baseline or an audit, and waits however long the scan takes.
func (s *RootSource) submit(ctx context.Context, r *Remote, console *Console, route string, query url.Values) (receipt ingest.AuditReceipt, err error) {
	var body io.ReadCloser
	if s.Root != nil {
		query.Set("root", strings.TrimSpace(*s.Root))
	}
	if s.Rows != nil {
		query.Set("rows", "true")
		if body, err = s.open(ctx, console.In); err != nil {
			return receipt, err
		}
		defer body.Close()
	}
	if !s.Taken.at.IsZero() {
		query.Set("at", s.Taken.at.UTC().Format(time.RFC3339Nano))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(r.Server, "/")+route+"?"+query.Encode(), body)
	if err != nil {
		return receipt, err
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.Token))
	return receipt, s.explain(exchange(req, &receipt), query.Get("store"))
}

func (s *RootSource) open(ctx context.Context, in io.Reader) (io.ReadCloser, error) {
	if *s.Rows == "-" {
		if file, ok := in.(*os.File); ok {
			s.date(file)
		}
		return interruptible(ctx, in), nil
	}
	if info, err := os.Stat(*s.Rows); err == nil && info.IsDir() {
		return nil, fmt.Errorf("--rows: %s is a folder, not a file", word(*s.Rows))
	}
	file, err := os.Open(*s.Rows)
	if err != nil {
		return nil, fmt.Errorf("--rows: %w", err)
	}
	s.date(file)
	return file, nil
}

// date takes a file's last change for the listing's time. Rows that an agent has
// rightly replaced since then would otherwise look like a replay.
func (s *RootSource) date(file *os.File) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && s.Taken.at.IsZero() {
		s.Taken.at = info.ModTime()
	}
}

func exchange(req *http.Request, receipt *ingest.AuditReceipt) error {
	// A redirect would turn the POST into a GET.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := direct.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, maxReceiptBytes))
	if response.StatusCode != http.StatusOK {
		var refusal struct {
			Error, Field string
			Line         int
		}
		_ = reply.Decode(&refusal) // A proxy's page leaves just the status.
		return &client.RefusedError{Status: response.StatusCode, Message: refusal.Error, Line: refusal.Line, Field: refusal.Field}
	}
	if reply.Decode(receipt) != nil || receipt.ID == "" {
		return errors.New("the reply is not memvigil's")
	}
	return nil
}

func (s *RootSource) explain(err error, store string) error {
	refused, ok := errors.AsType[*client.RefusedError](err)
	switch {
	case !ok || refused.Status != http.StatusBadRequest:
		return advise(err)
	case s.Rows != nil:
		return fmt.Errorf("--rows %s: %s; nothing was sent", word(*s.Rows), refused.Message)
	case s.Root == nil && strings.Contains(refused.Message, "Postgres"):
		return fmt.Errorf("%s is not a Postgres store that the server watches, so it cannot scan it; "+
			"give --rows FILE with the store's listing, or --root ROOT from its own auditor", word(store))
	default:
		return errors.New(refused.Message)
	}
}

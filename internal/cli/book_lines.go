package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/memvigil/memvigil/internal/ingest"
)

// bookLines takes the lines of an answer about incidents. A nil field skips those lines.
type bookLines struct {
	// raw gets every line but the last, as it came.
	raw      func([]byte) error
	incident func(*ingest.IncidentLine) error
	item     func(*ingest.ItemLine) error
	served   func(*ingest.ServedLine) error
}

// book returns the end line, or an error if the answer is not whole.
func (r *Remote) book(ctx context.Context, console *Console, path string, query url.Values, to bookLines) (end ingest.EndLine, err error) {
	err = r.lines(ctx, console, path, query, func(text []byte) (bool, error) {
		var head struct{ Type, Error string }
		switch err := json.Unmarshal(text, &head); {
		case err != nil:
			return true, fmt.Errorf("the answer was cut short, or is not memvigil's: %w", err)
		case head.Error != "":
			return true, errors.New("the answer was cut short: " + head.Error)
		case head.Type == ingest.LineEnd:
			return true, json.Unmarshal(text, &end)
		default:
			return false, to.take(head.Type, text)
		}
	})
	return end, err
}

func (to bookLines) take(kind string, text []byte) error {
	if to.raw != nil {
		if err := to.raw(text); err != nil {
			return err
		}
	}
	switch kind {
	case ingest.LineIncident:
		return decodeFor(to.incident, text)
	case ingest.LineItem:
		return decodeFor(to.item, text)
	case ingest.LineServed:
		return decodeFor(to.served, text)
	default:
		return nil
	}
}

func decodeFor[T any](take func(*T) error, text []byte) error {
	if take == nil {
		return nil
	}
	line := new(T)
	if err := json.Unmarshal(text, line); err != nil {
		return err
	}
	return take(line)
}

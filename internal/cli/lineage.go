package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/memvigil/memvigil/internal/view"
)

// lineage hands each line of a trace or a dry run to each, the end line too.
// If the answer is not whole, it returns an error.
func (r *Remote) lineage(ctx context.Context, console *Console, path string, query url.Values, each func(*view.Line) error) error {
	return r.lines(ctx, console, path, query, func(text []byte) (bool, error) { return takeLine(text, each) })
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

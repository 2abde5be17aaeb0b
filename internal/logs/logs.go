// Package logs shapes what the programs write to standard error.
// docs/operating/monitoring.md describes the fields.
package logs

import (
	"io"
	"log/slog"
	"os"
	"slices"
)

// New returns a logger that writes one line for each record, as text or as JSON.
func New(w io.Writer, level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: uniform}
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// uniform gives every error one field to be searched by, and a duration its unit.
func uniform(_ []string, a slog.Attr) slog.Attr {
	switch a.Value.Kind() {
	case slog.KindDuration:
		return slog.String(a.Key, a.Value.Duration().String())
	case slog.KindAny:
		if err, ok := a.Value.Any().(error); ok {
			return slog.String("error", err.Error())
		}
	default:
	}
	return a
}

// IsJSON reports whether the log is JSON, so that nothing else may go to standard error.
func IsJSON() bool {
	_, is := slog.Default().Handler().(*slog.JSONHandler)
	return is
}

// AsksForJSON reads the format from a command line that could not be parsed.
func AsksForJSON(args []string) bool {
	has := func(format string) bool {
		i := slices.Index(args, "--log-format")
		return slices.Contains(args, "--log-format="+format) || (i >= 0 && i+1 < len(args) && args[i+1] == format)
	}
	return has("json") || (!has("text") && os.Getenv("MEMVIGIL_LOG_FORMAT") == "json")
}

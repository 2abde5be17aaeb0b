package ingest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// redacted is a listing as a grant may know it.
type redacted struct {
	view.Listing
	grant access.Grant
}

func (l redacted) Next() ([]view.Row, bool, error) {
	rows, more, err := l.Listing.Next()
	for i := range rows {
		rows[i].Verdict = redact(rows[i].Verdict, l.grant)
	}
	return rows, more, err
}

// redact returns as much of a verdict as a grant that sees its key may know.
func redact(v *schemas.Verdict, grant access.Grant) *schemas.Verdict {
	if grant.Reviews() && !grant.Bound() {
		return v
	}
	shown := *v
	if shown.Evidence = ""; grant.Reviews() {
		shown.Evidence = evidenceWithin(v.Evidence, grant)
	}
	return &shown
}

// evidenceWithin leaves out each field that names a store or key beyond the grant, and lists them as hidden.
func evidenceWithin(evidence schemas.Evidence, grant access.Grant) schemas.Evidence {
	fields := evidence.Fields()
	var hidden []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if beyond(name, fields[name], grant) {
			hidden = append(hidden, name)
			delete(fields, name)
		}
	}
	if hidden == nil {
		return evidence
	}
	fields["hidden"] = hidden
	text, _ := json.Marshal(fields) // It has just been parsed.
	return schemas.Evidence(text)
}

// beyond reports whether the value of a field names anything outside the grant.
func beyond(name string, value any, grant access.Grant) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return beyond(name, item, grant) })
	case map[string]any:
		for name, item := range value {
			if beyond(name, item, grant) {
				return true
			}
		}
	case string:
		switch name {
		case "store", "echoes", "written_first", "index_of", "cycle":
			return !grant.CoversStore(value)
		case "key":
			return !grant.CoversKey(value)
		}
	}
	return false
}

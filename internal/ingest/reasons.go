package ingest

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

const hiddenReason = "the reason may name a store or key beyond this token"

// namedKey is how a step's reason names another key: "KEY" of "STORE".
var namedKey = regexp.MustCompile(`("(?:[^"\\]|\\.)*") of ("(?:[^"\\]|\\.)*")`)

// itemLine is as much of an item as a grant that sees its key may know.
func itemLine(item *incident.Item, grant access.Grant) ItemLine {
	line := ItemLine{Type: LineItem, Item: *item}
	if grant.Bound() {
		line.Last, line.Preview = outcomeWithin(item.Last, grant), outcomeWithin(item.Preview, grant)
	}
	return line
}

// outcomeWithin hides a reason that quotes anything but keys within the grant.
func outcomeWithin(o *incident.Outcome, grant access.Grant) *incident.Outcome {
	if o == nil {
		return nil
	}
	rest := namedKey.ReplaceAllStringFunc(o.Reason, func(named string) string {
		parts := namedKey.FindStringSubmatch(named)
		key, _ := strconv.Unquote(parts[1])
		if store, _ := strconv.Unquote(parts[2]); key != "" && grant.Sees(store, key) {
			return ""
		}
		return named
	})
	shown := *o
	if strings.Contains(rest, `"`) {
		shown.Reason = hiddenReason
	}
	return &shown
}

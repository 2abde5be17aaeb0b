package story

import (
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

var observers = map[string]string{"change": "The feed", "row": "A scan", "read": "A read", "index_entry": "The index"}

func kindOf(kind, reason string) string {
	if reason == "" {
		return name(kind)
	}
	return name(kind) + " (" + name(reason) + ")"
}

func verdictEntry(v *schemas.Verdict, entryType string) Entry {
	return Entry{
		At: v.At, Type: entryType, Kind: v.Kind, Reason: v.Reason, Severity: v.Severity, Finding: v.Finding,
		Hash: view.ContentOf(v), Evidence: v.Evidence.Fields(), Text: verdictText(v),
	}
}

func verdictText(v *schemas.Verdict) string {
	head := kindOf(v.Kind, v.Reason)
	if v.Kind == schemas.KindCleared {
		head = "cleared (" + name(v.Clears) + ")"
	}
	if v.Key == "" && v.Segment != "" {
		head += " on segment " + name(v.Segment)
	} else if v.Key == "" {
		head += " on the whole store"
	}
	return head + ": " + strings.Join(append([]string{meaning.Of(v.Kind, v.Reason).Means}, particulars(v.Evidence.Fields())...), " ")
}

// particulars puts the evidence that a person acts on into sentences.
func particulars(e map[string]any) (said []string) {
	say := func(format string, args ...any) { said = append(said, fmt.Sprintf(format, args...)) }
	if by := observers[field(e, "observed_by")]; by != "" && e["expected"] != nil {
		say("%s showed %s, where %s was expected.", by, shown(field(e, "observed")), shown(field(e, "expected")))
	} else if source := field(e, "source"); source != "" && e["cause"] == nil {
		say("It came from source %s.", name(source))
	}
	if cause, ok := e["cause"].(map[string]any); ok {
		say("It goes back to %s, which is %s.", place(cause), name(field(cause, "kind")))
	}
	if parent, ok := e["parent"].(map[string]any); ok {
		say("The parent is %s.", place(parent))
	}
	for _, group := range [...][2]string{{"witnesses", "Witnesses against it"}, {"echoes", "Stores that only copied it"}} {
		var stores []string
		members, _ := e[group[0]].([]any)
		for _, member := range members {
			if store, ok := member.(string); ok {
				stores = append(stores, name(store))
			} else {
				stores = append(stores, name(field(member, "store")))
			}
		}
		if len(stores) > 0 {
			say("%s: %s.", group[1], list(stores, 0))
		}
	}
	if e["hidden"] != nil {
		say("Some of the evidence is beyond this token.")
	}
	return said
}

func field(object any, name string) string {
	fields, _ := object.(map[string]any)
	text, _ := fields[name].(string)
	return text
}

func place(ref map[string]any) string {
	return name(field(ref, "store")) + " " + name(field(ref, "key"))
}

func shown(digits string) string {
	if hash, err := schemas.ParseHash(digits); err == nil || digits == "absent" {
		return content(hash)
	}
	return "an unknown content"
}

// distrusts returns the trust patterns that a verdict goes back to.
func distrusts(evidence map[string]any) (patterns []string) {
	for _, pattern := range [...]string{field(evidence, "distrust"), field(evidence["cause"], "distrust")} {
		if pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

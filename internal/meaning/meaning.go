// Package meaning says in plain words what each verdict means and what to do
// about it, so that commands, the console, reports and notifications agree.
package meaning

import (
	"cmp"
	"maps"
	"slices"
)

// Meaning is two sentences. Neither holds any text of a user's.
type Meaning struct {
	Means string `json:"means"`
	Do    string `json:"do"`
}

// entry is a kind's meaning. What a reason leaves empty is taken from it.
type entry struct {
	Meaning
	reasons map[string]Meaning
}

var unknown = Meaning{
	"This version of memvigil does not know this kind of verdict.",
	"Upgrade memvigil, and meanwhile go by the verdict's severity and evidence.",
}

// Of returns the meaning of a verdict. An unknown reason gets that of its kind.
func Of(kind, reason string) Meaning {
	e, ok := kinds[kind]
	if !ok {
		return unknown
	}
	r := e.reasons[reason]
	return Meaning{cmp.Or(r.Means, e.Means), cmp.Or(r.Do, e.Do)}
}

// Kinds returns every kind of verdict, with cleared and hold_changed, in order.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// Reasons returns the reasons that a kind may give, in order.
func Reasons(kind string) []string { return slices.Sorted(maps.Keys(kinds[kind].reasons)) }

// Runbook returns where the manual has a kind, from the root of the repository.
func Runbook(kind string) string { return "docs/runbook.md#" + kind }

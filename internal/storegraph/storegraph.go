// Package storegraph follows the stores' declared derived_from as the detector
// does, so that a cycle can be refused before it reaches the log.
package storegraph

import (
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/witness"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxNamed limits the stores of a cycle that an error names.
	maxNamed = 64
	// rememberedIDs is the detector's memory for store-wide events.
	rememberedIDs = 512
)

// Graph is the declarations so far. The zero Graph has none.
type Graph struct {
	parents map[string][]string
	seen    model.Seen
}

// Declares reports whether e sets a store's derived_from.
func Declares(e *schemas.Event) bool {
	return e.Type == schemas.TypeStore && e.Settings != nil && e.Settings.DerivedFrom != nil
}

// Apply takes any event, logged at now. One that would close a cycle changes
// nothing, and its error is a *schemas.FieldError that names the cycle.
func (g *Graph) Apply(e *schemas.Event, now schemas.Time) error {
	if !Declares(e) {
		return nil
	}
	id := model.Fingerprint(e.Store, e.ID)
	if e.ID != "" && g.seen.Has(id) {
		return nil
	}
	parents := *e.Settings.DerivedFrom
	if cycle := witness.Cycle(e.Store, parents, func(store string) []string { return g.parents[store] }); cycle != nil {
		return &schemas.FieldError{Field: "derived_from", Cause: fmt.Errorf("closes a cycle: %s", describe(cycle))}
	}
	if g.parents == nil {
		g.parents = map[string][]string{}
	}
	g.parents[e.Store] = parents
	g.seen.Add(id, now, rememberedIDs)
	return nil
}

func describe(cycle []string) string {
	var names []string
	for _, store := range cycle[:min(len(cycle), maxNamed)] {
		names = append(names, fmt.Sprintf("%.128q", store))
	}
	if len(cycle) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(cycle)-maxNamed))
	}
	return strings.Join(names, " -> ")
}

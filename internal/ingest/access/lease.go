package access

import (
	"context"

	"github.com/memvigil/memvigil/schemas"
)

// Owners returns the writer that has a standing lease on all of a store, or "".
type Owners func(ctx context.Context, store string) (string, error)

// NeedsOwner reports whether an admitted event must also pass AdmitLease.
func (g Grant) NeedsOwner(e *schemas.Event) bool {
	return e.Type == schemas.TypeLease && !g.Has(Control)
}

// AdmitLease keeps an agent from ending or taking the standing lease of a
// store's owner: without a lease, tampering raises nothing. A lease on a longer
// prefix may run out, since the owner's then governs again. The error is a *Denied.
func (g Grant) AdmitLease(e *schemas.Event, owner string) error {
	switch {
	case owner == "":
		return nil
	case e.Prefix == "" && e.Until != 0:
		return &Denied{"until", "would end the store's standing lease, which only the role control may do"}
	case e.Writer != owner && (g.writer == "" || len(g.prefixes) == 0):
		return &Denied{"writer", "is not the store's owner: it takes the role control, or a credential bound to this writer and to prefixes"}
	default:
		return nil
	}
}

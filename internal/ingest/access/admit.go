package access

import (
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
)

const reserved = "only the reconciler may write as " + schemas.WriterReconciler

// Denied is a valid event that its credential may not send. It quotes no key.
type Denied struct {
	Field string
	Cause string
}

func (d *Denied) Error() string { return d.Field + ": " + d.Cause }

// Admit readies a valid event from outside for the log: it checks the event
// against the grant, fills in the writer, and drops what only the pipeline may
// set. The error is a *Denied, or a *schemas.FieldError if no writer is known.
func (g Grant) Admit(e *schemas.Event) error {
	if !g.maySend(e.Type) {
		return &Denied{"type", fmt.Sprintf("the role %s may not send %s events", g.role, e.Type)}
	}
	if err := g.checkScope(e); err != nil {
		return err
	}
	if err := g.bindWriter(e); err != nil {
		return err
	}
	if err := refuseReserved(e); err != nil {
		return err
	}
	e.Stamp = schemas.Stamp{}
	if e.Type == schemas.TypeTick {
		e.At = 0
	}
	return nil
}

// refuseReserved keeps to the reconciler what is its alone. An intent's reason
// is only dropped: agents may send a field of that name for their own ends.
func refuseReserved(e *schemas.Event) error {
	switch {
	case e.Inspect:
		return &Denied{"inspect", "only the reconciler may inspect a key"}
	case e.Op == schemas.OpSetAside, e.Op == schemas.OpPutBack:
		return &Denied{"op", "only the reconciler may send " + e.Op}
	case e.Type == schemas.TypeIntent:
		e.Reason = ""
	}
	return nil
}

func (g Grant) checkScope(e *schemas.Event) error {
	switch {
	case e.Type == schemas.TypeTick:
		return nil
	case e.Type == schemas.TypeTrust && len(g.stores) > 0:
		return &Denied{"type", "trust events concern every store, and this credential is bound to some"}
	case !g.CoversStore(e.Store):
		return &Denied{"store", "is not among this credential's stores"}
	case e.Type.Keyed():
		return g.checkPrefix("key", e.Key)
	case e.Type == schemas.TypeLease, e.Type == schemas.TypeDelegate:
		return g.checkPrefix("prefix", e.Prefix)
	case len(g.prefixes) > 0:
		return &Denied{"type", fmt.Sprintf("%s events concern every key, and this credential is bound to prefixes", e.Type)}
	default:
		return nil
	}
}

func (g Grant) checkPrefix(field, key string) error {
	if !g.CoversKey(key) {
		return &Denied{field, "is outside this credential's prefixes"}
	}
	return nil
}

func (g Grant) bindWriter(e *schemas.Event) error {
	if e.Writer == schemas.WriterReconciler {
		return &Denied{"writer", reserved}
	}
	needed := e.Type == schemas.TypeIntent || e.Type == schemas.TypeLease
	if !needed && e.Type != schemas.TypeAck && e.Type != schemas.TypeAbort {
		return nil
	}
	switch {
	case e.Writer == "":
		e.Writer = g.writer
	case g.writer != "" && e.Writer != g.writer:
		return &Denied{"writer", fmt.Sprintf("this credential writes only as %q", g.writer)}
	}
	if needed && e.Writer == "" {
		return &schemas.FieldError{Field: "writer", Cause: errors.New("is required, since this credential is not bound to one")}
	}
	return nil
}

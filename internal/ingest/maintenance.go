package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

const (
	defaultMaintenance = time.Hour
	maxMaintenance     = 7 * 24 * time.Hour
	// maxNestedTerms limits the leased prefixes within one that is under maintenance.
	maxNestedTerms = 10_000
)

// Maintenance is the body of the two maintenance routes.
type Maintenance struct {
	Store  string `json:"store"`
	Prefix string `json:"prefix,omitempty"`
	// For is a begin's duration, such as "90m".
	For string `json:"for,omitempty"`
	// Wait is how long an end waits for the feed to catch up.
	Wait string `json:"wait,omitempty"`
	// Force has an end wait for nothing.
	Force bool `json:"force,omitempty"`
}

// MaintenanceReceipt says what a begin or an end did.
type MaintenanceReceipt struct {
	Store  string `json:"store"`
	Prefix string `json:"prefix,omitempty"`
	// Until is when the delegation ends, or ended. It is zero if there was none to end.
	Until schemas.Time `json:"until,omitempty"`
	// Lapsed means that it had run out by itself before the end.
	Lapsed bool `json:"lapsed,omitempty"`
	// Heartbeat means that the feed had delivered all that came before the end.
	Heartbeat bool `json:"heartbeat,omitempty"`
	// Rows is nil unless the table was scanned.
	Rows *int `json:"rows,omitempty"`
	// Warning says what was left undone after the end.
	Warning string `json:"warning,omitempty"`
}

func (r *Role) postMaintenanceBegin(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.maintain(w, req, grant, r.beginMaintenance)
}

func (r *Role) postMaintenanceEnd(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.maintain(w, req, grant, r.endMaintenance)
}

func (r *Role) maintain(w http.ResponseWriter, req *http.Request, grant access.Grant,
	act func(context.Context, *Maintenance, view.Terms) (MaintenanceReceipt, *refusal),
) *refusal {
	ctx := req.Context()
	if refused := r.takeOrder(ctx, grant); refused != nil {
		return refused
	}
	defer r.orders.leave()
	var m Maintenance
	if refused := r.readObject(w, req, &m); refused != nil {
		return refused
	}
	if invalid, ok := errors.AsType[*schemas.FieldError](cmp.Or(m.delegation(m.Prefix, 0).Validate(), r.topology.Admit(m.delegation(m.Prefix, 0)))); ok {
		return refuseField(http.StatusBadRequest, invalid.Field, invalid.Cause.Error())
	}
	if err := grant.Admit(m.delegation(m.Prefix, 0)); err != nil {
		return refuse(http.StatusForbidden, err.Error())
	}
	var terms view.Terms
	if refused := r.within(ctx, func(ctx context.Context) (err error) {
		terms, err = r.view.Terms(ctx, m.Store, m.Prefix, 2*maxNestedTerms)
		return err
	}); refused != nil {
		return refused
	}
	receipt, refused := act(ctx, &m, terms)
	if refused == nil {
		writeJSON(w, http.StatusOK, receipt)
	}
	return refused
}

// holder tells the delegations of this maintenance from those of one on a longer prefix.
func (m *Maintenance) holder() string { return fmt.Sprintf("maintenance/%d", len(m.Prefix)) }

func (m *Maintenance) delegation(prefix string, until schemas.Time) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeDelegate, Store: m.Store, Prefix: prefix, To: m.holder(), Until: until}
}

func (m *Maintenance) note(ctx context.Context, op string) incident.Record {
	return incident.Record{Request: sign(ctx, &incident.Request{ID: rand.Text(), Op: op, Store: m.Store, Prefix: m.Prefix})}
}

// beginMaintenance also delegates each leased prefix within its own, since the longest prefix governs.
func (r *Role) beginMaintenance(ctx context.Context, m *Maintenance, terms view.Terms) (receipt MaintenanceReceipt, _ *refusal) {
	span, err := time.ParseDuration(cmp.Or(m.For, defaultMaintenance.String()))
	switch {
	case err != nil || span < time.Second || span > maxMaintenance:
		return receipt, refuseField(http.StatusBadRequest, "for", "must be a duration from 1s to 168h")
	case m.Force || m.Wait != "":
		return receipt, refuse(http.StatusBadRequest, "force and wait go only with an end")
	case len(terms.Leased) > maxNestedTerms:
		return receipt, refuseField(http.StatusUnprocessableEntity, "prefix", fmt.Sprintf("holds over %d leased prefixes, so give a longer one", maxNestedTerms))
	}
	receipt = MaintenanceReceipt{Store: m.Store, Prefix: m.Prefix, Until: schemas.TimeOf(time.Now().Add(span))}
	if r.auditor.stores[m.Store] == nil && len(terms.Leased) == 0 {
		receipt.Warning = "the store is not in this server's configuration, so check its name"
	}
	events := []*schemas.Event{m.delegation(m.Prefix, receipt.Until)}
	for _, prefix := range terms.Leased {
		outlasts := func(e *schemas.Event) bool {
			return e.Prefix == prefix && e.To != m.holder() && (e.Until == 0 || e.Until >= receipt.Until)
		}
		if prefix != m.Prefix && !slices.ContainsFunc(terms.Delegations, outlasts) {
			events = append(events, m.delegation(prefix, receipt.Until))
		}
	}
	return receipt, r.delegate(ctx, m.note(ctx, incident.NoteMaintenanceBegin), events)
}

func (r *Role) delegate(ctx context.Context, note incident.Record, events []*schemas.Event) *refusal {
	if refused := r.record(ctx, note); refused != nil {
		return refused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.limits.appendWait)
	defer cancel()
	if err := r.sink.Append(ctx, events...); err != nil {
		return unavailable(fmt.Errorf("the log is unavailable: %w", err))
	}
	return nil
}

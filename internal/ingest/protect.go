package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/ingest/coverage"
	"github.com/memvigil/memvigil/schemas"
)

// The steps of protecting a store, in their order.
const (
	StepLease      = "lease"
	StepScan       = "scan"
	StepQuarantine = "quarantine"
)

// Protect is the body of POST /v1/protect.
type Protect struct {
	Store string `json:"store"`
	Step  string `json:"step"`
	// Writer is who gets the lease.
	Writer string `json:"writer,omitempty"`
}

// Protection is how a store stands on the log.
type Protection struct {
	Store string `json:"store"`
	// Owner is empty unless the whole store has a standing lease.
	Owner string `json:"owner,omitempty"`
	Mode  string `json:"mode"`
	// Sampled means that only a scan shows an unledgered write.
	Sampled bool `json:"sampled,omitempty"`
	// Rows is nil unless the table has just been scanned.
	Rows *int `json:"rows,omitempty"`
	// Writes is nil unless they were asked for.
	Writes *coverage.Writes `json:"writes,omitempty"`
}

func (r *Role) getProtection(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	ctx := req.Context()
	q, refused := parseQuery(req.URL.RawQuery, []string{"store", "since"}, grant)
	if refused != nil {
		return refused
	}
	p, refused := r.protection(ctx, q.filter.Store, grant)
	if refused == nil && q.filter.Since != 0 {
		refused = r.countWrites(ctx, &p, q.filter.Since)
	}
	if refused == nil {
		writeJSON(w, http.StatusOK, p)
	}
	return refused
}

func (r *Role) protection(ctx context.Context, name string, grant access.Grant) (p Protection, _ *refusal) {
	s := r.auditor.stores[name]
	switch {
	case !grant.Reviews() || !grant.CoversStore(name) || !grant.CoversKey(""):
		return p, refuse(http.StatusForbidden, "this takes a credential for the whole store")
	case name == "":
		return p, refuseField(http.StatusBadRequest, "store", "is required")
	case s == nil:
		return p, refuseField(http.StatusNotFound, "store", "is not in this server's configuration")
	}
	p = Protection{Store: name, Sampled: s.settings.Sampled != nil && *s.settings.Sampled}
	refused := r.within(ctx, func(ctx context.Context) (err error) {
		p.Owner, p.Mode, err = r.view.Protection(ctx, name)
		return err
	})
	return p, refused
}

// countWrites first waits for the feed, since one that is stuck would make every writer look wrapped.
func (r *Role) countWrites(ctx context.Context, p *Protection, since schemas.Time) *refusal {
	if refused := r.traces.take(ctx, r.limits.queueWait, "traces and counts of writes"); refused != nil {
		return refused
	}
	defer r.traces.leave()
	_, err := r.awaitHeartbeat(ctx, p.Store, r.limits.feedWait, r.auditor.feedOf(p.Store) != nil)
	if err == nil {
		p.Writes, err = coverage.Count(ctx, r.topology, coverage.Query{Store: p.Store, Since: since, Sampled: p.Sampled})
	}
	if err != nil {
		return unavailable(fmt.Errorf("the writes were not counted: %w", err))
	}
	return nil
}

// postProtect answers once the detector has judged the step. Any step may be repeated.
func (r *Role) postProtect(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	ctx := req.Context()
	if refused := r.takeOrder(ctx, grant); refused != nil {
		return refused
	}
	defer r.orders.leave()
	var ask Protect
	if refused := r.readObject(w, req, &ask); refused != nil {
		return refused
	}
	p, refused := r.protection(ctx, ask.Store, grant)
	if refused != nil {
		return refused
	}
	switch ask.Step {
	case StepLease:
		refused = r.takeLease(ctx, &p, ask.Writer, grant)
	case StepScan:
		refused = r.scanAgain(ctx, &p)
	case StepQuarantine:
		refused = r.leaveObserve(ctx, &p, grant)
	default:
		refused = refuseField(http.StatusBadRequest, "step", "must be lease, scan or quarantine")
	}
	if refused == nil {
		writeJSON(w, http.StatusOK, p)
	}
	return refused
}

func (r *Role) takeLease(ctx context.Context, p *Protection, writer string, grant access.Grant) *refusal {
	lease := &schemas.Event{Type: schemas.TypeLease, Store: p.Store, Writer: writer}
	if refused := r.enact(ctx, lease, grant); refused != nil {
		return refused
	}
	p.Owner = lease.Writer
	r.auditor.stores[p.Store].leased.Store(true)
	return nil
}

// scanAgain shows each key under the lease. Until then, a read or a row that differs proves nothing.
func (r *Role) scanAgain(ctx context.Context, p *Protection) *refusal {
	if r.auditor.feedOf(p.Store) == nil {
		return nil
	}
	var drained MaintenanceReceipt
	err := r.drain(ctx, p.Store, r.limits.feedWait, &drained)
	if err == nil {
		err = r.awaitFindings(ctx, p.Store)
	}
	if p.Rows = drained.Rows; err != nil {
		return unavailable(err)
	}
	return nil
}

// leaveObserve leaves a store that repairs itself as it is.
func (r *Role) leaveObserve(ctx context.Context, p *Protection, grant access.Grant) *refusal {
	if p.Owner == "" {
		return refuse(http.StatusConflict, "the store has no lease yet")
	} else if p.Mode == schemas.ModeObserve {
		p.Mode = schemas.ModeQuarantine
	}
	return r.enact(ctx, &schemas.Event{Type: schemas.TypeStore, Store: p.Store, Settings: &schemas.Settings{Mode: &p.Mode}}, grant)
}

func (r *Role) enact(ctx context.Context, e *schemas.Event, grant access.Grant) *refusal {
	err := e.Validate()
	if err == nil {
		err = grant.Admit(e)
	}
	if invalid, ok := errors.AsType[*schemas.FieldError](err); ok {
		return refuseField(http.StatusBadRequest, invalid.Field, invalid.Cause.Error())
	} else if err != nil {
		return refuse(http.StatusForbidden, err.Error())
	}
	appending, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.limits.appendWait)
	defer cancel()
	if err := r.sink.Append(appending, e); err != nil {
		return unavailable(fmt.Errorf("the log is unavailable: %w", err))
	}
	ctx, cancel = context.WithTimeout(ctx, r.limits.feedWait)
	defer cancel()
	if err := r.awaitDetector(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

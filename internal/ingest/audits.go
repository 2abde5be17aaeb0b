package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

// AuditReceipt is the reply once a baseline or an audit is durable.
type AuditReceipt struct {
	// ID is the event's. An audit's verdict has it in its evidence, as "audit".
	ID       string `json:"id"`
	Store    string `json:"store"`
	Baseline string `json:"baseline"`
	Root     string `json:"root"`
	// Rows is nil if the root was given.
	Rows *int         `json:"rows,omitempty"`
	At   schemas.Time `json:"at"`
}

// auditQuery is a baseline or an audit that was asked for.
type auditQuery struct {
	event *schemas.Event
	// rows says that the body lists the store. at is when that, or the root, was made.
	rows bool
	at   schemas.Time
}

func (q auditQuery) brought() bool { return q.rows || q.event.Root != "" }

func (r *Role) postBaseline(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.auditor.serve(w, req, grant, schemas.TypeBaseline)
}

func (r *Role) postAudit(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	return r.auditor.serve(w, req, grant, schemas.TypeAudit)
}

func (a *auditor) serve(w http.ResponseWriter, req *http.Request, grant access.Grant, kind schemas.Type) *refusal {
	q, refused := parseAuditQuery(req.URL.RawQuery, kind, grant)
	if refused == nil {
		refused = a.checkSource(q)
	}
	if refused == nil && !q.rows && req.ContentLength != 0 {
		refused = refuse(http.StatusBadRequest, "there is a body, which would be ignored: if it lists the store, add rows=true")
	}
	if refused == nil {
		refused = a.places.take(req.Context(), a.limits.queueWait, "baselines and audits")
	}
	if refused != nil {
		return refused
	}
	defer a.places.leave()

	scan, at := a.scanTable(q.event.Store), cmp.Or(q.at, schemas.TimeOf(time.Now())).Time()
	if q.rows {
		listed := &spool{store: q.event.Store, at: at}
		defer listed.close()
		if refused := listed.read(w, req, a.limits); refused != nil {
			return refused
		}
		scan = func(ctx context.Context) (postgres.Snapshot, error) { return a.list(ctx, listed) }
	} else if q.brought() {
		scan = func(context.Context) (postgres.Snapshot, error) {
			return postgres.Snapshot{Root: q.event.Root, From: at, To: at}, nil
		}
	}
	receipt, err := a.run(req.Context(), q, scan)
	if err != nil {
		return unavailable(err)
	}
	writeJSON(w, http.StatusOK, receipt)
	return nil
}

type scanner func(context.Context) (postgres.Snapshot, error)

func (a *auditor) scanTable(store string) scanner {
	return func(ctx context.Context) (postgres.Snapshot, error) { return a.scanAnywhere(ctx, store) }
}

func (a *auditor) run(ctx context.Context, q auditQuery, scan scanner) (receipt AuditReceipt, err error) {
	e := q.event
	over, err := a.turn(ctx, e.Store)
	if err != nil {
		return receipt, err
	}
	defer over()
	seen, err := scan(ctx)
	if err != nil {
		return receipt, fmt.Errorf("the store was not scanned, so no %s was sent: %w", e.Type, err)
	}
	if e.Root == "" {
		receipt.Rows = &seen.Rows
	}
	err = a.conclude(ctx, e, seen)
	receipt.ID, receipt.Store, receipt.Baseline, receipt.Root, receipt.At = e.ID, e.Store, e.Baseline, e.Root, e.At
	return receipt, err
}

func parseAuditQuery(raw string, kind schemas.Type, grant access.Grant) (auditQuery, *refusal) {
	q := auditQuery{event: &schemas.Event{Type: kind, ID: rand.Text(), Baseline: config.DefaultBaseline}}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, refuse(http.StatusBadRequest, "the query is malformed: "+err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := q.set(name, values[name]); err != nil {
			return q, refuseField(http.StatusBadRequest, fmt.Sprintf("%.64s", name), err.Error())
		}
	}
	if invalid, ok := errors.AsType[*schemas.FieldError](q.event.Validate()); ok {
		return q, refuseField(http.StatusBadRequest, invalid.Field, invalid.Cause.Error())
	}
	if err := grant.Admit(q.event); err != nil {
		return q, refuse(http.StatusForbidden, err.Error())
	}
	return q, nil
}

func (q *auditQuery) set(name string, values []string) (err error) {
	value := values[0]
	switch {
	case len(values) > 1:
		return errors.New("is given more than once")
	case value == "":
		return errors.New("is empty")
	}
	switch name {
	case "store":
		q.event.Store = value
	case "baseline":
		q.event.Baseline = value
	case "root":
		q.event.Root = value
	case "at":
		q.at, err = parseSince(value)
		q.at = min(q.at, schemas.TimeOf(time.Now()))
	case "rows":
		if q.rows, err = strconv.ParseBool(value); err != nil {
			return errors.New("must be true or false")
		}
	default:
		return errors.New("is not a parameter; this route takes store, baseline, rows, root, at")
	}
	return err
}

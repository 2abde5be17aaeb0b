package ingest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

func (r *Role) postRequest(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	ctx := req.Context()
	if refused := r.takeOrder(ctx, grant); refused != nil {
		return refused
	}
	defer r.orders.leave()
	var asked Ask
	if refused := r.readObject(w, req, &asked); refused != nil {
		return refused
	}
	request, refused := asked.request()
	if refused == nil {
		refused = checkGrant(sign(ctx, request), grant)
	}
	if refused == nil {
		refused = r.freshen(ctx, w.Header())
	}
	if refused != nil {
		return refused
	}
	if asked.DryRun {
		return r.previewErase(ctx, w, request, grant)
	}
	progress, refused := r.submit(ctx, request, grant)
	if refused == nil {
		writeJSON(w, http.StatusOK, progress)
	}
	return refused
}

func (r *Role) takeOrder(ctx context.Context, grant access.Grant) *refusal {
	if !grant.Has(access.Control) {
		return refuse(http.StatusForbidden, "only the role control may ask for a repair, an erase or maintenance")
	}
	return r.orders.take(ctx, r.limits.queueWait, "requests for a repair, an erase or maintenance")
}

// checkGrant covers what a request names. What it reaches is checked later.
func checkGrant(request *incident.Request, grant access.Grant) *refusal {
	const outside = "is outside this credential's prefixes"
	switch {
	case request.Store != "" && !grant.CoversStore(request.Store):
		return refuseField(http.StatusForbidden, "store", "is not among this credential's stores")
	case request.Key != "" && !grant.CoversKey(request.Key):
		return refuseField(http.StatusForbidden, "key", outside)
	case request.Prefix != "" && !grant.CoversKey(request.Prefix):
		return refuseField(http.StatusForbidden, "prefix", outside)
	case request.RestoredTo != 0 && request.Key == "" && !grant.CoversKey(""):
		return refuseField(http.StatusForbidden, "restored_to", "concerns every key of a store, and this credential is bound to prefixes")
	}
	for i, key := range request.Keys {
		if !grant.CoversKey(key) {
			return refuseField(http.StatusForbidden, fmt.Sprintf("keys[%d]", i), outside)
		}
	}
	return nil
}

// submit appends a request, unless it is on the log already.
func (r *Role) submit(ctx context.Context, request *incident.Request, grant access.Grant) (*incident.Progress, *refusal) {
	earlier, err := r.book.progress(request.ID)
	switch {
	case err != nil:
		return nil, unavailable(err)
	case earlier != nil && (earlier.Op != request.Op || !madeBy(ctx, earlier)):
		return nil, refuseField(http.StatusConflict, "id", "is that of another request")
	case earlier != nil && !earlier.More:
		return earlier, nil
	}
	records, refused := []incident.Record{{Request: request}}, (*refusal)(nil)
	if request.Op == incident.AskErase {
		records, refused = r.planErase(ctx, request, grant)
	} else {
		refused = r.checkOrder(ctx, request, grant)
	}
	if refused == nil {
		refused = r.record(ctx, records...)
	}
	if refused == nil {
		refused = r.within(ctx, r.book.catchUp)
	}
	if refused != nil {
		return nil, refused
	}
	return r.findProgress(ctx, request.ID, grant)
}

// record is not cut short by a caller who leaves, or an erase could be left in part.
func (r *Role) record(ctx context.Context, records ...incident.Record) *refusal {
	if err := ctx.Err(); err != nil {
		return unavailable(err)
	}
	for _, record := range records {
		appending, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.limits.appendWait)
		err := incident.Append(appending, r.topology, record)
		if cancel(); err != nil {
			return unavailable(fmt.Errorf("the log is unavailable, so send the request again with the same id: %w", err))
		}
	}
	return nil
}

package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
)

const (
	// maxPartBytes limits the names in one record of an erase.
	maxPartBytes = 400 << 10
	// maxExamples limits the descendants that a dry run names.
	maxExamples = 20
)

// Coverage is what ingest knows of an erase before it is made. Only the store
// can list all that is under a prefix.
type Coverage struct {
	// Keys counts those named, and those under the prefix that something was made from.
	Keys int `json:"keys"`
	// Recorded counts the live keys under the prefix that name a source or a parent.
	Recorded    int               `json:"recorded"`
	Descendants int               `json:"descendants"`
	Examples    []incident.Target `json:"examples,omitempty"`
}

func (r *Role) previewErase(ctx context.Context, w http.ResponseWriter, request *incident.Request, grant access.Grant) *refusal {
	found, refused := r.traceErase(ctx, request, grant)
	if refused != nil {
		return refused
	}
	covers := Coverage{Keys: len(found.Keys), Recorded: found.Recorded, Descendants: len(found.Descendants)}
	for _, d := range found.Descendants[:min(len(found.Descendants), maxExamples)] {
		covers.Examples = append(covers.Examples, incident.Target{Store: d.Store, Key: d.Key})
	}
	writeJSON(w, http.StatusOK, covers)
	return nil
}

// planErase returns the parts of an erase, with every key before any descendant.
func (r *Role) planErase(ctx context.Context, request *incident.Request, grant access.Grant) ([]incident.Record, *refusal) {
	found, refused := r.traceErase(ctx, request, grant)
	if refused != nil {
		return nil, refused
	}
	var (
		records      []incident.Record
		part         *incident.Request
		items, bytes int
	)
	makeRoom := func(size int) {
		if items, bytes = items+1, bytes+size; part == nil || items > incident.MaxRecordItems || bytes > maxPartBytes {
			part, items, bytes = new(*request), 1, size
			part.Keys, part.More = nil, true
			records = append(records, incident.Record{Request: part})
		}
	}
	makeRoom(len(request.Prefix))
	for _, key := range found.Keys {
		makeRoom(len(key))
		part.Keys = append(part.Keys, key)
	}
	for _, d := range found.Descendants {
		makeRoom(len(d.Store) + len(d.Key))
		part.Descendants = append(part.Descendants, incident.Target{Store: d.Store, Key: d.Key})
	}
	part.More = false
	return records, nil
}

// traceErase finds all that an erase reaches, or refuses it.
func (r *Role) traceErase(ctx context.Context, request *incident.Request, grant access.Grant) (found view.Erasure, refused *refusal) {
	if refused := r.traces.take(ctx, r.limits.queueWait, "traces, dry runs and erases"); refused != nil {
		return found, refused
	}
	defer r.traces.leave()
	settling, cancel := context.WithTimeout(ctx, r.limits.settleWait)
	defer cancel()
	err := r.awaitDetector(settling)
	if err == nil {
		err = r.view.AwaitDescendants(settling)
	}
	if err == nil {
		found, err = r.view.Erasure(ctx, request.Store, request.Keys, request.Prefix)
	}
	switch {
	case errors.Is(err, view.ErrPastLimit):
		cause := strings.ReplaceAll(err.Error(), "\n", ": ")
		return found, refuse(http.StatusUnprocessableEntity, cause+"; nothing was erased, so erase fewer keys at a time")
	case err != nil:
		return found, unavailable(fmt.Errorf("what was made from the keys is not known, so nothing was erased: %w", err))
	}
	for _, d := range found.Descendants {
		if !grant.CoversStore(d.Store) || !grant.CoversKey(d.Key) {
			return found, refuse(http.StatusForbidden, "what was made from the keys "+errBeyondGrant.Error()+", so nothing was erased")
		}
	}
	return found, nil
}

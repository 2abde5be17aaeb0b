package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/schemas"
)

// ownerOf is an access.Owners that knows of all that is on the log now.
func (r *Role) ownerOf(ctx context.Context, store string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.limits.catchUpWait)
	defer cancel()
	owner, _, err := r.view.Protection(ctx, store)
	return owner, err
}

// checkLease refuses an agent's lease that would end or take the owner's.
func (r *Role) checkLease(ctx context.Context, grant access.Grant, e *schemas.Event, line int) *refusal {
	if !grant.NeedsOwner(e) {
		return nil
	}
	owner, err := r.ownerOf(ctx, e.Store)
	if err != nil {
		return unavailable(err)
	}
	if denied, ok := errors.AsType[*access.Denied](grant.AdmitLease(e, owner)); ok {
		return &refusal{status: http.StatusForbidden, Message: fmt.Sprintf("line %d: %v", line, denied), Line: line, Field: denied.Field}
	}
	return nil
}

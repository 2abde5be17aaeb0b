package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

var errBeyondGrant = errors.New("reaches beyond this credential's stores or prefixes")

// checkOrder refuses a repair, preview, undo or accept that would do nothing, or more than the grant allows.
func (r *Role) checkOrder(ctx context.Context, request *incident.Request, grant access.Grant) *refusal {
	stores := []string{request.Store}
	if request.Incident != "" {
		line, refused := r.findIncident(ctx, request.Incident, grant)
		if refused != nil {
			return refused
		}
		if line.Ended != 0 && request.Op != incident.AskUndo {
			return refuseField(http.StatusConflict, "incident", fmt.Sprintf("%s ended at %s", line.ID, line.Ended))
		}
		if request.Store == "" {
			stores = slices.Sorted(maps.Keys(line.Stores))
		}
	}
	found, err := r.reach(ctx, request, grant)
	if err == nil && request.RestoredTo != 0 && request.Key == "" {
		if err = r.rescan(ctx, stores); err == nil {
			found, err = r.reach(ctx, request, grant)
		}
	}
	switch {
	case errors.Is(err, errBeyondGrant):
		return refuseField(http.StatusForbidden, "incident", err.Error())
	case err != nil:
		return unavailable(err)
	case !found:
		return nothingToDo(request)
	}
	// What joins the incident before the request lands is covered only if it is within the grant too.
	if grant.Bound() {
		request.Within = &incident.Bounds{Stores: grant.Stores(), Prefixes: grant.Prefixes()}
	}
	if len(stores) == 1 && len(grant.Stores()) > 0 {
		request.Store = stores[0]
	}
	return nil
}

func nothingToDo(request *incident.Request) *refusal {
	field, cause := "store", "has no open finding"
	if request.Key != "" {
		field = "key"
	} else if request.Incident != "" {
		field = "incident"
	}
	if request.Op == incident.AskUndo {
		cause = "has no repair to undo"
	}
	return refuseField(http.StatusConflict, field, cause)
}

// reach reports whether the request concerns any item.
func (r *Role) reach(ctx context.Context, request *incident.Request, grant access.Grant) (found bool, err error) {
	in, bound := scope{grant, request.Store, request.Key}, grant.Bound()
	look := func(items []*incident.Item) error {
		for _, item := range items {
			if item == nil || !in.has(item) || !concerns(request.Op, item) {
				continue
			}
			if !grant.CoversStore(item.Store) || !grant.CoversKey(item.Key) {
				return errBeyondGrant
			}
			if found = true; !bound {
				return errEnough
			}
		}
		return nil
	}
	if request.Incident != "" {
		err = r.lookAt(ctx, request.Incident, in, look)
	} else {
		err = r.book.eachIncident(ctx, func(inc *incident.Incident) error {
			if inc.Stores[request.Store] == 0 || (inc.Ended != 0 && request.Op != incident.AskUndo) {
				return nil
			}
			return r.lookAt(ctx, inc.ID, in, look)
		})
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return found, err
}

// lookAt hands over an incident's items, or only that of the scope's key, which may be nil.
func (r *Role) lookAt(ctx context.Context, id string, in scope, look func([]*incident.Item) error) error {
	if in.key == "" {
		return r.book.eachPage(ctx, id, look)
	}
	item, err := ask(r.book, func(open *incident.Book) (*incident.Item, error) {
		return open.Item(id, incident.Target{Store: in.store, Key: in.key})
	})
	if err != nil {
		return err
	}
	return look([]*incident.Item{item})
}

func concerns(op string, item *incident.Item) bool {
	switch {
	case op == incident.AskUndo:
		return item.Changed != nil || item.Aside || item.Work.Begun != nil
	case op == incident.AskAccept && item.Erase != "", item.State == incident.StateUndone && !item.Open():
		return false
	default:
		return !incident.Ended(item.State)
	}
}

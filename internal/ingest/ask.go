package ingest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// MaxEraseKeys limits the keys that one erase names.
const MaxEraseKeys = 100_000

var (
	requestID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	askOps    = []string{incident.AskRepair, incident.AskPreview, incident.AskUndo, incident.AskAccept, incident.AskErase}
)

// Ask is the body of POST /v1/requests. Its fields are those of incident.Request.
type Ask struct {
	ID         string       `json:"id,omitempty"`
	Op         string       `json:"op"`
	Incident   string       `json:"incident,omitempty"`
	Store      string       `json:"store,omitempty"`
	Key        *string      `json:"key,omitempty"`
	RestoredTo schemas.Time `json:"restored_to,omitempty"`
	Keys       []string     `json:"keys,omitempty"`
	Prefix     *string      `json:"prefix,omitempty"`
	// DryRun has an erase say what it would cover, and do nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// readObject refuses a field that it does not know, which might have narrowed the request.
func (r *Role) readObject(w http.ResponseWriter, req *http.Request, into any) *refusal {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(r.limits.bodyWait))
	decoder := json.NewDecoder(http.MaxBytesReader(w, req.Body, r.limits.requestBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			_ = conn.SetReadDeadline(time.Time{})
			return nil
		}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", r.limits.requestBytes))
	}
	return refuse(http.StatusBadRequest, fmt.Sprintf("the body must be one JSON object: %.200v", cmp.Or(err, errors.New("more text follows it"))))
}

// request checks all that needs no book.
func (a *Ask) request() (*incident.Request, *refusal) {
	r := &incident.Request{ID: cmp.Or(a.ID, rand.Text()), Op: a.Op, Incident: a.Incident, Store: a.Store, RestoredTo: a.RestoredTo, Keys: a.Keys}
	if field, cause := a.fault(); field != "" {
		return nil, refuseField(http.StatusBadRequest, field, cause)
	}
	if a.Key != nil {
		r.Key = *a.Key
	}
	if a.Prefix != nil {
		r.Prefix = *a.Prefix
	}
	if a.Store == "" {
		return r, nil
	}
	for i, key := range append([]string{cmp.Or(r.Key, r.Prefix, "any")}, r.Keys...) {
		e := schemas.Event{Type: schemas.TypeResolve, Store: r.Store, Key: key, Action: "accept"}
		if invalid, ok := errors.AsType[*schemas.FieldError](e.Validate()); ok {
			if i > 0 {
				invalid.Field = fmt.Sprintf("keys[%d]", i-1)
			} else if r.Prefix != "" && invalid.Field == "key" {
				invalid.Field = "prefix"
			}
			return nil, refuseField(http.StatusBadRequest, invalid.Field, invalid.Cause.Error())
		}
	}
	return r, nil
}

func (a *Ask) fault() (field, cause string) {
	switch {
	case a.ID != "" && !requestID.MatchString(a.ID):
		return "id", "must be at most 64 letters, digits, dots, hyphens and underscores, and begin with a letter or digit"
	case !slices.Contains(askOps, a.Op):
		return "op", "must be one of " + strings.Join(askOps, ", ")
	case a.RestoredTo != 0 && a.Op != incident.AskAccept:
		return "restored_to", "goes only with accept"
	case a.RestoredTo.Time().After(time.Now()):
		return "restored_to", "is in the future"
	case a.Op == incident.AskErase:
		return a.eraseFault()
	case a.Keys != nil || a.Prefix != nil || a.DryRun:
		return "op", "only erase takes keys, prefix and dry_run"
	case a.Key != nil && *a.Key == "":
		return "key", "is empty"
	case a.Key != nil && a.Store == "":
		return "store", "is required with key"
	case a.Incident == "" && a.Key == nil && (a.Store == "" || a.RestoredTo == 0):
		return "incident", "is required, or else store and key, or store and restored_to"
	default:
		return "", ""
	}
}

func (a *Ask) eraseFault() (field, cause string) {
	switch {
	case a.Incident != "" || a.Key != nil:
		return "op", "erase takes store with keys or prefix, and neither incident nor key"
	case a.Store == "":
		return "store", "is required"
	case a.Prefix != nil && *a.Prefix == "":
		return "prefix", "is empty, and so would erase the whole store"
	case a.Prefix == nil && len(a.Keys) == 0:
		return "keys", "is required, or else prefix"
	case len(a.Keys) > MaxEraseKeys:
		return "keys", fmt.Sprintf("has %d, over the limit of %d in one erase", len(a.Keys), MaxEraseKeys)
	default:
		return "", ""
	}
}

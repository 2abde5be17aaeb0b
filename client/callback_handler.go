package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
)

// Callbacks holds a Callback for each store, by the name that the server knows.
type Callbacks map[string]interface {
	check() error
	serve(ctx context.Context, h *CallbackHandler, request *wire.Request) (wire.Reply, error)
}

// CallbackHandler answers the reconciler's signed requests, on any path.
type CallbackHandler struct {
	// OnError, if set before serving, gets the errors and panics of a
	// Callback's functions. Replies leave them out, since they may quote memory.
	OnError func(store string, err error)

	secrets  wire.Secrets
	stores   Callbacks
	locks    keyLocks
	outcomes outcomes
}

// NewCallbackHandler takes the text of the stores' callback.secret_file.
func NewCallbackHandler(secrets string, stores Callbacks) (*CallbackHandler, error) {
	parsed, err := wire.ParseSecrets(secrets)
	if err != nil {
		return nil, fmt.Errorf("the callback's secrets: %w", err)
	}
	for name, store := range stores {
		if store == nil {
			return nil, fmt.Errorf("the callback of store %q is nil", name)
		} else if err := store.check(); err != nil {
			return nil, fmt.Errorf("the callback of store %q: %w", name, err)
		}
	}
	return &CallbackHandler{secrets: parsed, stores: maps.Clone(stores)}, nil
}

// failure is an error whose text is safe to send.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

var (
	errNotOffered = &failure{http.StatusNotImplemented, "the store's callback has no function for that"}
	errTooLarge   = &failure{http.StatusRequestEntityTooLarge, "the values do not fit in one message"}
)

func (h *CallbackHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "only POST is served", http.StatusMethodNotAllowed)
		return
	}
	attempt, at, ok := wire.AttemptOf(req.Header)
	if !ok {
		http.Error(w, "the request is not signed", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, wire.MaxBodyBytes))
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large:
		http.Error(w, errTooLarge.message, errTooLarge.status)
	case err != nil:
		http.Error(w, "the request was cut short", http.StatusRequestTimeout)
	case !h.secrets.Verify(req.Header.Get(wire.SignatureHeader), attempt.Request(), body):
		http.Error(w, "the signature is wrong", http.StatusUnauthorized)
	default:
		status, text := encodeReply(h.answer(req.Context(), at, body))
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set(wire.ErrorsHeader, wire.PublicErrors)
		w.Header().Set(wire.SignatureHeader, h.secrets.Sign(attempt.Reply(status), text))
		w.WriteHeader(status)
		_, _ = w.Write(text) // The reconciler asks again.
	}
}

func encodeReply(reply wire.Reply, err error) (status int, text []byte) {
	if err == nil {
		if text, err = wire.Marshal(reply); err == nil {
			return http.StatusOK, text
		}
	}
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		failed = &failure{http.StatusInternalServerError, "the handler could not finish"}
	}
	text, _ = wire.Marshal(wire.Reply{Error: failed.message})
	return failed.status, text
}

func (h *CallbackHandler) answer(ctx context.Context, at time.Time, body []byte) (wire.Reply, error) {
	var request wire.Request
	err := json.Unmarshal(body, &request)
	switch {
	case time.Since(at).Abs() > wire.Window:
		return wire.Reply{}, &failure{http.StatusUnauthorized, fmt.Sprintf("the request's timestamp is more than %s from the handler's clock", wire.Window)}
	case err != nil || request.Version != wire.Version:
		return wire.Reply{}, &failure{http.StatusBadRequest, fmt.Sprintf("the request is not in version %d of the contract", wire.Version)}
	case len(request.Keys)+len(request.Changes) > wire.MaxBatch:
		return wire.Reply{}, errTooLarge
	case h.stores[request.Store] == nil:
		return wire.Reply{}, &failure{http.StatusNotFound, "the handler has no callback for this store"}
	}
	return h.stores[request.Store].serve(ctx, h, &request)
}

// run calls the user's function of that name, and keeps its error's text out of the reply.
func (h *CallbackHandler) run(store, name string, fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			h.report(store, fmt.Errorf("%s panicked: %v\n%s", name, cause, debug.Stack()))
			err = &failure{http.StatusInternalServerError, "the callback's " + name + " panicked"}
		}
	}()
	if err = fn(); err == nil {
		return nil
	}
	h.report(store, fmt.Errorf("%s: %w", name, err))
	if errors.Is(err, ErrDeclined) || errors.Is(err, ErrNotWritten) {
		return &failure{http.StatusUnprocessableEntity, "the callback's " + name + " declined"}
	}
	return &failure{http.StatusInternalServerError, "the callback's " + name + " failed"}
}

func (h *CallbackHandler) report(store string, err error) {
	if h.OnError != nil {
		h.OnError(store, err)
	}
}

func declined(err error) bool {
	failed, ok := errors.AsType[*failure](err)
	return ok && failed.status == http.StatusUnprocessableEntity
}

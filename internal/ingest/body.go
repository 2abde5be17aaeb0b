package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/internal/storegraph"
	"github.com/memvigil/memvigil/schemas"
)

// body is the events of one request, all valid and within its grant.
type body struct {
	role  *Role
	grant access.Grant
	// reads are among events.
	events, reads []*schemas.Event
	bulk          bool
	// held is its share of the role's budget, and full says that it was refused more.
	held int64
	full bool
	// graph is nil until an event declares derived_from.
	graph *storegraph.Graph
}

func (b *body) read(w http.ResponseWriter, req *http.Request) *refusal {
	limits, conn := &b.role.limits, http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(limits.bodyWait))
	var refused *refusal
	if req.ContentLength > limits.requestBytes {
		refused = b.tooLarge()
		if req.Header.Get("Expect") != "" {
			return refused // The client has sent none of it.
		}
	} else {
		refused = b.parse(req.Context(), http.MaxBytesReader(nil, req.Body, limits.requestBytes))
	}
	if refused != nil && refused.retryable() {
		return refused // The rest is dropped once this request's bytes are free.
	}
	// Many clients see no reply until they have sent all, only a broken pipe.
	if _, err := io.CopyN(io.Discard, req.Body, 4*limits.requestBytes); errors.Is(err, io.EOF) {
		_ = conn.SetReadDeadline(time.Time{})
	}
	return refused
}

func (b *body) parse(ctx context.Context, source io.Reader) *refusal {
	reader := input.NewReader(source, b.role.limits.requestBytes)
	reader.Meter(b.hold)
	if b.role.keeper != nil {
		reader.Parse = schemas.ParseEventWithValue
	}
	for {
		e, line, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if b.full || (err == nil && b.hold(eventBytes) != nil) {
			return refuse(http.StatusTooManyRequests,
				fmt.Sprintf("the server is at its limit of %d bytes of events under way", b.role.limits.heldBytes))
		}
		if err == nil {
			err = cmp.Or(b.grant.Admit(e), b.role.topology.Admit(e))
		}
		if err != nil {
			return b.explain(err, line)
		}
		if refused := b.role.checkLease(ctx, b.grant, e, line); refused != nil {
			return refused
		}
		if refused := b.checkCycle(ctx, e, line); refused != nil {
			return refused
		}
		if refused := b.add(ctx, e); refused != nil {
			return refused
		}
	}
}

// checkCycle can miss one that a simultaneous request closes. The detector then says blind.
func (b *body) checkCycle(ctx context.Context, e *schemas.Event, line int) *refusal {
	if !storegraph.Declares(e) {
		return nil
	}
	if b.graph == nil {
		ctx, cancel := context.WithTimeout(ctx, b.role.limits.catchUpWait)
		defer cancel()
		var err error
		if b.graph, err = b.role.view.StoreGraph(ctx); err != nil {
			return unavailable(err)
		}
	}
	if err := b.graph.Apply(e, schemas.TimeOf(time.Now())); err != nil {
		return b.explain(err, line)
	}
	return nil
}

func (b *body) add(ctx context.Context, e *schemas.Event) *refusal {
	limits := &b.role.limits
	switch {
	case len(b.events) == limits.requestEvents:
		return refuse(http.StatusRequestEntityTooLarge,
			fmt.Sprintf("a request may have %d events at most: send several", limits.requestEvents))
	case !b.bulk && len(b.events) == limits.bulkEvents:
		what := fmt.Sprintf("requests of more than %d events", limits.bulkEvents)
		if refused := b.role.bulkRequests.take(ctx, limits.eventsWait, what); refused != nil {
			return refused
		}
		b.bulk = true
	}
	b.events = append(b.events, e)
	if e.Type == schemas.TypeRead {
		b.reads = append(b.reads, e)
	}
	return nil
}

func (b *body) hold(bytes int) error {
	if b.full = b.full || !b.role.load.take(b.held, int64(bytes), b.role.limits.heldBytes); b.full {
		return errFull
	}
	b.held += int64(bytes)
	return nil
}

func (b *body) release() {
	b.role.load.give(b.held)
	if b.bulk {
		b.role.bulkRequests.leave()
	}
}

func (b *body) tooLarge() *refusal {
	return refuse(http.StatusRequestEntityTooLarge,
		fmt.Sprintf("a request may have %d bytes at most, compressed or not: send several", b.role.limits.requestBytes))
}

// explain turns an error at a line of the body into a reply.
func (b *body) explain(err error, line int) *refusal {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok || errors.Is(err, input.ErrTooLarge) {
		return b.tooLarge()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return refuse(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", b.role.limits.bodyWait))
	}
	if bad, ok := errors.AsType[*input.LineError](err); ok {
		line, err = bad.Line, bad.Err
	}
	refused := &refusal{status: http.StatusBadRequest, Message: err.Error(), Line: line}
	if line > 0 {
		refused.Message = fmt.Sprintf("line %d: %v", line, err)
	}
	if invalid, ok := errors.AsType[*schemas.FieldError](err); ok {
		refused.Field = invalid.Field
	}
	if denied, ok := errors.AsType[*access.Denied](err); ok {
		refused.status, refused.Field = http.StatusForbidden, denied.Field
	}
	return refused
}

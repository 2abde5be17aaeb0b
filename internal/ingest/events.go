package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/schemas"
)

// receipt is the reply once every event is durable and every read answered.
type receipt struct {
	Accepted int               `json:"accepted"`
	Answers  []*schemas.Answer `json:"answers"`
}

func (r *Role) postEvents(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	began := time.Now()
	accepted, reads, refused := r.accept(w, req, grant)
	if refused != nil {
		// Everything runs out when the log is down, and then that is the cause to name.
		if err := r.log.err(); err != nil && refused.status == http.StatusTooManyRequests {
			return unavailable(err)
		}
		return refused
	}
	defer r.answers.forget(reads)
	if refused := r.awaitAnswers(req.Context(), reads); refused != nil {
		return refused
	}
	writeJSON(w, http.StatusOK, receipt{accepted, reads.answers})
	r.metrics.served(reads.answers, time.Since(began))
	return nil
}

// accept appends a request's events, unless any of them is refused.
func (r *Role) accept(w http.ResponseWriter, req *http.Request, grant access.Grant) (int, *waiter, *refusal) {
	if lag := r.load.lag(); lag > r.limits.appendLag {
		return 0, nil, refuse(http.StatusTooManyRequests, fmt.Sprintf("the log is slow: an append has waited for %s", lag.Round(time.Second)))
	}
	body := &body{role: r, grant: grant}
	defer body.release()
	if refused := body.read(w, req); refused != nil {
		return 0, nil, refused
	}
	// The place is taken only now, so that slow senders hold up nobody.
	if refused := r.requests.take(req.Context(), r.limits.eventsWait, "requests"); refused != nil {
		return 0, nil, refused
	}
	defer r.requests.leave()
	reads := r.answers.expect(body.reads)
	if reads == nil {
		return 0, nil, refuse(http.StatusTooManyRequests,
			fmt.Sprintf("the server is at its limit of %d reads, or %d bytes of them, that wait for an answer", r.limits.waitingReads, maxWaitingBytes))
	}
	if refused := r.append(req.Context(), body); refused != nil {
		r.answers.forget(reads)
		return 0, nil, refused
	}
	return len(body.events), reads, nil
}

// append is not cut short by a caller who leaves: the log may still hold the events, which would then go uncounted.
func (r *Role) append(ctx context.Context, body *body) *refusal {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.limits.appendWait)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	if body.held <= smallBytes { // A large one is slow on any log.
		defer r.load.watch()()
	}
	switch err := r.sink.Append(ctx, body.events...); {
	case err == nil:
		return nil
	case errors.Is(err, errVault):
		return unavailable(fmt.Errorf("nothing is acknowledged, since %w", err))
	default:
		return unavailable(fmt.Errorf("the log is unavailable, so nothing is acknowledged: %w", err))
	}
}

func (r *Role) awaitAnswers(ctx context.Context, reads *waiter) *refusal {
	if len(reads.tickets) == 0 {
		return nil // Durable events are acknowledged even while the role stops.
	}
	select {
	case <-reads.done:
		return nil
	case <-ctx.Done():
		return unavailable(ctx.Err())
	case <-time.After(r.limits.answerWait):
		return unavailable(fmt.Errorf("a read got no answer within %s: the detector is down or behind", r.limits.answerWait))
	}
}

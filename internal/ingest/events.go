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
	if refused := r.requests.take(req.Context(), r.limits.queueWait, "requests"); refused != nil {
		// Places run out when the log is down, and then that is the cause to name.
		if err := r.log.err(); err != nil {
			return 0, nil, unavailable(err)
		}
		return 0, nil, refused
	}
	defer r.requests.leave()
	body := &body{role: r, grant: grant}
	defer body.release()
	if refused := body.read(w, req); refused != nil {
		return 0, nil, refused
	}
	reads := r.answers.expect(body.reads)
	if reads == nil {
		return 0, nil, refuse(http.StatusTooManyRequests,
			fmt.Sprintf("the server is at its limit of %d reads that wait for an answer", r.limits.waitingReads))
	}
	ctx, cancel := context.WithTimeout(req.Context(), r.limits.appendWait)
	defer cancel()
	if err := r.sink.Append(ctx, body.events...); err != nil {
		r.answers.forget(reads)
		if errors.Is(err, errVault) {
			return 0, nil, unavailable(fmt.Errorf("nothing is acknowledged, since %w", err))
		}
		return 0, nil, unavailable(fmt.Errorf("the log is unavailable, so nothing is acknowledged: %w", err))
	}
	return len(body.events), reads, nil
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

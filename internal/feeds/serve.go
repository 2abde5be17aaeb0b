package feeds

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// job is a request that this process has taken up.
type job struct {
	// abandon ends the work when its asker has fallen silent.
	abandon *time.Timer
	answer  message
}

// Run serves requests until ctx ends.
func (d *Desk[T]) Run(ctx context.Context) error {
	var working sync.WaitGroup
	defer working.Wait()
	d.served = map[string]*job{}
	for topic := d.Topology.Name(topology.Feeds); ctx.Err() == nil; _ = pause.For(ctx, d.Repeat) {
		// What an outage skips is repeated, and the role's health says that there is one.
		if _, end, err := d.Topology.Log.Bounds(ctx, topic, 0); err == nil {
			_ = d.Topology.Follow(ctx, topic, 0, end, func(batch streams.Batch) error {
				for _, m := range messages(batch) {
					if answer, ok := d.take(ctx, m, &working); ok {
						_ = write(ctx, d.Topology, askKey, answer)
					}
				}
				return nil
			})
		}
	}
	return nil
}

func (d *Desk[T]) take(ctx context.Context, request message, working *sync.WaitGroup) (answer message, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	j := d.served[request.ID]
	if request.Store == "" || j == nil && (len(d.served) >= maxServed || !d.Holds(request.Store)) {
		return answer, false
	}
	if j != nil {
		j.abandon.Reset(repeatsMissed * d.Repeat)
		return j.answer, true
	}
	ctx, cancel := context.WithCancel(ctx)
	j = &job{answer: message{Format: format, ID: request.ID}}
	j.abandon = time.AfterFunc(repeatsMissed*d.Repeat, func() {
		cancel()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.served, request.ID)
	})
	d.served[request.ID] = j
	working.Go(func() { d.work(ctx, request, j) })
	return j.answer, true
}

func (d *Desk[T]) work(ctx context.Context, request message, j *job) {
	result, err := d.Serve(ctx, request.Store)
	if errors.Is(err, ErrNotMine) || ctx.Err() != nil {
		j.abandon.Reset(0)
		return
	}
	done := outcome[T]{Result: result}
	if err != nil {
		done.Error = err.Error()
	}
	answer := message{Format: format, ID: request.ID}
	if answer.Outcome, err = done.seal(request.Key); err != nil {
		j.abandon.Reset(0)
		return
	}
	d.mu.Lock()
	j.answer = answer
	d.mu.Unlock()
	_ = write(ctx, d.Topology, askKey, answer) // The next repeat has it sent again.
}

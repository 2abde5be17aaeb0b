package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
)

// The limits on calls that wait for their turn.
const (
	maxWaitingCalls = 1024
	maxWaitingBytes = 2 * maxMessageBytes
)

// relay carries the client's messages to the server, and queues those that touch memory.
type relay struct {
	memory *memory
	server *server
	client *lineWriter
	queue  chan *call
	// clientName is used only by the goroutine that reads the client.
	clientName string

	mu    sync.Mutex
	open  []*call
	bytes int
}

// fromClient runs until the client closes its end.
func (r *relay) fromClient(in io.Reader) {
	defer close(r.queue)
	eachLine(in, maxMessageBytes, func(line []byte, whole bool) {
		// What cannot be read here is not passed on: the server might read it as a call.
		var message fields
		switch {
		case !whole:
			r.client.write(protocolError(codeInvalidRequest, errTooLarge.Error()).to(nil))
		case !json.Valid(line):
			r.client.write(protocolError(codeParse, "memvigil: the message is not JSON").to(nil))
		case json.Unmarshal(line, &message) != nil:
			r.client.write(protocolError(codeInvalidRequest, "memvigil: a message must be one JSON object, not a batch").to(nil))
		case !r.intercept(message, len(line)):
			r.server.in.write(line)
		}
	})
}

// intercept reports whether the message is the proxy's to deal with.
func (r *relay) intercept(message fields, size int) bool {
	params := message.object("params")
	switch message.text("method") {
	case "initialize":
		r.clientName = params.object("clientInfo").text("name")
	case "notifications/cancelled":
		return r.cancel(params["requestId"])
	}
	c, err := r.memory.classify(message, r.clientName)
	if c == nil || message["id"] == nil {
		return c != nil
	}
	if c.size = size; err == nil {
		err = r.enqueue(c)
	}
	if err != nil {
		r.client.write(c.refusal(err).to(message["id"]))
	}
	return true
}

func (r *relay) enqueue(c *call) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.open) >= maxWaitingCalls || r.bytes+c.size > maxWaitingBytes {
		return fmt.Errorf("too many calls are waiting (the limits are %d calls and %d MiB); try again", maxWaitingCalls, maxWaitingBytes>>20)
	}
	r.open, r.bytes = append(r.open, c), r.bytes+c.size
	r.queue <- c
	return nil
}

// cancel keeps a call from starting. One that has started runs on, since the
// server would make the write all the same, and only hide when it was done.
func (r *relay) cancel(id json.RawMessage) (ours bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.open {
		if string(c.message["id"]) == string(id) {
			c.cancelled.Store(true)
			ours = true
		}
	}
	return ours
}

// work makes the calls in the order in which they came, until the client or the server has gone.
func (r *relay) work(ctx context.Context) {
	for {
		select {
		case <-r.server.gone:
			return
		case c := <-r.queue:
			if c == nil {
				return
			}
			reply := r.memory.serve(ctx, c, func() (*reply, error) { return r.server.ask(c.message) })
			r.mu.Lock()
			r.open, r.bytes = slices.Delete(r.open, 0, 1), r.bytes-c.size
			r.mu.Unlock()
			if !c.cancelled.Load() {
				r.client.write(reply.to(c.message["id"]))
			}
		}
	}
}

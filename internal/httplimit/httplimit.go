// Package httplimit bounds what callers can make an HTTP server hold, whether
// or not they have a token: connections, requests, and time.
package httplimit

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// Limits are those of one server. docs/reference/limits.md states them.
type Limits struct {
	// Quiet connections have no request under way. Past it the oldest is closed.
	Quiet int
	// Requests may be under way at once.
	Requests int64
	// Wait is how long a body may take, unless its route says otherwise, and
	// how long a caller may leave one write of the reply unread.
	Wait time.Duration
	// DrainWait is how long the rest of a refused body is read and dropped.
	DrainWait time.Duration
}

// Default suits every role.
var Default = Limits{Quiet: 2048, Requests: 2048, Wait: time.Minute, DrainWait: 2 * time.Second}

// http2Buffer is how much of its bodies a connection may send unread. Go's default is 1 MiB.
const http2Buffer = 128 << 10

// Bound applies limits to a server that has its Handler, and returns it.
func Bound(server *http.Server, limits Limits) *http.Server {
	server.ConnState = newQuiet(limits.Quiet).changed
	server.Handler = &handler{next: server.Handler, limits: limits}
	server.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerConnection: http2Buffer, MaxReceiveBufferPerStream: http2Buffer}
	return server
}

type handler struct {
	next     http.Handler
	limits   Limits
	underWay atomic.Int64
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	conn := http.NewResponseController(w)
	defer h.underWay.Add(-1)
	if h.underWay.Add(1) > h.limits.Requests {
		h.refuse(w, conn)
		return
	}
	if req.ContentLength != 0 {
		// The server lifts it at the end of the body.
		_ = conn.SetReadDeadline(time.Now().Add(h.limits.Wait))
	}
	h.next.ServeHTTP(writer{w, conn, h.limits.Wait}, req)
	h.finish(conn, req)
}

// refuse waits for nothing, since nothing counts those that are refused.
func (h *handler) refuse(w http.ResponseWriter, conn *http.ResponseController) {
	_ = conn.SetReadDeadline(time.Now())
	_ = conn.SetWriteDeadline(time.Now().Add(h.limits.DrainWait))
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprintf(w, `{"error":"the server is at its limit of %d requests under way"}`+"\n", h.limits.Requests)
}

// finish drops what the route left of the body: many clients see no reply
// until they have sent all, only a broken pipe.
func (h *handler) finish(conn *http.ResponseController, req *http.Request) {
	if req.ContentLength != 0 && req.Header.Get("Expect") == "" {
		_ = conn.SetReadDeadline(time.Now().Add(h.limits.DrainWait))
		if _, err := io.Copy(io.Discard, req.Body); err == nil {
			_ = conn.SetReadDeadline(time.Time{})
		}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(h.limits.Wait))
}

// writer gives every write a deadline.
type writer struct {
	http.ResponseWriter
	conn *http.ResponseController
	wait time.Duration
}

func (w writer) Write(p []byte) (int, error) {
	_ = w.conn.SetWriteDeadline(time.Now().Add(w.wait))
	return w.ResponseWriter.Write(p)
}

// FlushError is for http.ResponseController, and Flush for wrappers that look for an http.Flusher.
func (w writer) FlushError() error { return w.conn.Flush() }

func (w writer) Flush() { _ = w.conn.Flush() }

// Unwrap is for http.ResponseController.
func (w writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

package httplimit

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// quiet lists the connections that are idle or have yet to send a whole header,
// oldest first. To refuse new ones instead would let idle ones lock agents out.
type quiet struct {
	limit int

	mu     sync.Mutex
	order  list.List
	places map[net.Conn]*list.Element
}

func newQuiet(limit int) *quiet { return &quiet{limit: limit, places: map[net.Conn]*list.Element{}} }

func (q *quiet) changed(conn net.Conn, state http.ConnState) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.remove(conn)
	if state != http.StateNew && state != http.StateIdle {
		return
	}
	if q.places[conn] = q.order.PushBack(conn); len(q.places) <= q.limit {
		return
	}
	oldest := q.order.Front().Value.(net.Conn)
	q.remove(oldest)
	if secured, ok := oldest.(*tls.Conn); ok {
		oldest = secured.NetConn() // A polite close would wait for the peer.
	}
	_ = oldest.Close()
}

func (q *quiet) remove(conn net.Conn) {
	if place := q.places[conn]; place != nil {
		q.order.Remove(place)
		delete(q.places, conn)
	}
}

package certs

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	handshakeRecord = 0x16
	lingerFor       = time.Second
	lingerBytes     = 1 << 20
)

// lingering lets a caller that speaks plain HTTP read why it is refused. Closing
// with its request unread would reset the connection, which looks like an outage.
type lingering struct{ net.Listener }

func (l lingering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lingerer{Conn: conn}, nil
}

type lingerer struct {
	net.Conn
	heard, plain atomic.Bool
}

func (c *lingerer) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.heard.Swap(true) {
		c.plain.Store(p[0] != handshakeRecord)
	}
	return n, err
}

// Close does its best to linger: if that fails, the caller is only reset.
func (c *lingerer) Close() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && c.plain.Swap(false) {
		_, _ = tcp.CloseWrite(), tcp.SetReadDeadline(time.Now().Add(lingerFor))
		_, _ = io.CopyN(io.Discard, tcp, lingerBytes)
	}
	return c.Conn.Close()
}

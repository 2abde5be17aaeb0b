package httplimit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

const patience = 60 * time.Second

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// serve returns a way to open a connection that has sent some text.
func serve(t *testing.T, limits Limits, handle http.HandlerFunc) (dial func(text string) net.Conn) {
	t.Parallel()
	server := httptest.NewUnstartedServer(handle)
	Bound(server.Config, limits)
	server.Start()
	t.Cleanup(server.Close)
	return func(text string) net.Conn {
		conn := must(net.Dial("tcp", server.Listener.Addr().String()))
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience))
		must(io.WriteString(conn, text))
		return conn
	}
}

func wantReply(t *testing.T, conn net.Conn, status int) http.Header {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || reply.StatusCode != status {
		t.Fatalf("got %+v, %v; want %d", reply, err, status)
	}
	_ = reply.Body.Close()
	return reply.Header
}

const get = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"

func post(length int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n", length)
}

func TestQuietConnectionsMakeWayAndBusyOnesStay(t *testing.T) {
	limits, entered := Default, make(chan struct{}, 2)
	limits.Quiet = 4
	dial := serve(t, limits, func(_ http.ResponseWriter, req *http.Request) {
		entered <- struct{}{}
		_, _ = io.Copy(io.Discard, req.Body)
	})
	busy := dial(post(1))
	<-entered
	var slow []net.Conn
	for range 20 {
		slow = append(slow, dial(""))
	}
	wantReply(t, dial(get), 200)
	for i, conn := range slow[:len(slow)-limits.Quiet] {
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("connection %d is still open", i)
		}
	}
	must(io.WriteString(busy, "x"))
	wantReply(t, busy, 200)
}

func TestOneRequestTooManyGets429(t *testing.T) {
	limits, entered, release := Default, make(chan struct{}, 2), make(chan struct{})
	limits.Requests = 1
	dial := serve(t, limits, func(http.ResponseWriter, *http.Request) { entered <- struct{}{}; <-release })
	first := dial(get)
	<-entered
	if wantReply(t, dial(post(10)), 429).Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	close(release)
	wantReply(t, first, 200)
	wantReply(t, dial(get), 200)
}

func TestARefusalReachesAStalledSenderAndOneThatSendsAllFirst(t *testing.T) {
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }
	t.Run("stalled", func(t *testing.T) {
		limits := Default
		limits.Wait, limits.DrainWait = 10*patience, 10*time.Millisecond
		wantReply(t, serve(t, limits, refuse)(post(10)), 429)
	})
	t.Run("all first", func(t *testing.T) {
		limits := Default
		limits.DrainWait = patience
		conn := serve(t, limits, refuse)(post(32 << 20))
		must(conn.Write(make([]byte, 32<<20)))
		wantReply(t, conn, 429)
	})
}

func TestACallerThatReadsNothingIsCutOff(t *testing.T) {
	limits, failed := Default, make(chan error, 1)
	limits.Wait = 50 * time.Millisecond
	serve(t, limits, func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for page := bytes.Repeat([]byte{'x'}, 1<<20); err == nil; {
			_, err = w.Write(page)
		}
		failed <- err
	})(get)
	select {
	case <-failed:
	case <-time.After(patience):
		t.Fatal("the handler still waits")
	}
}

func TestASlowRouteOutlivesTheWaitForItsBody(t *testing.T) {
	limits := Default
	limits.Wait = 500 * time.Millisecond
	wantReply(t, serve(t, limits, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		select {
		case <-req.Context().Done():
			w.WriteHeader(http.StatusServiceUnavailable)
		case <-time.After(2 * limits.Wait):
		}
	})(post(1)+"x"), 200)
}

package app

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

func scratch(t *testing.T) config.Config {
	cfg := config.Default()
	cfg.Data, cfg.Listen, cfg.Partitions = t.TempDir(), "127.0.0.1:0", 2
	return cfg
}

func start(t *testing.T, cfg config.Config, roles ...Role) *App {
	t.Helper()
	a, err := Start(context.Background(), cfg, roles...)
	must(t, err)
	t.Cleanup(func() { _ = a.Stop() })
	return a
}

func wantReply(t *testing.T, url string, status int, text string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != status || !strings.Contains(string(body), text) {
		t.Errorf("%s: got %d %.200s, want %d with %s", url, response.StatusCode, body, status, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryRoleInOneProcessAndThenAgain(t *testing.T) {
	cfg := scratch(t)
	for range 2 {
		a := start(t, cfg, All()...)
		token, err := a.AdminToken()
		must(t, err)
		must(t, a.WaitReady(t.Context()))
		c, err := client.New(a.URL(), token)
		must(t, err)
		answers, err := c.Send(t.Context(), &schemas.Event{Type: schemas.TypeRead, Store: "mem", Key: "k", Absent: true})
		if must(t, err); answers[0].Answer != schemas.Serve {
			t.Errorf("answer %+v", answers[0])
		}
		wantReply(t, a.URL()+"/readyz", http.StatusOK, "ready")
		wantReply(t, a.URL()+"/metrics", http.StatusOK, "memvigil_reconciler_open_holds")
		must(t, a.Stop())
	}
}

func TestItIsAliveButTakesNothingWhileKafkaIsSilent(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	cfg := scratch(t)
	cfg.Kafka.Brokers = []string{silent.Addr().String()}
	a := start(t, cfg, All()...)
	wantReply(t, a.URL()+"/healthz", http.StatusOK, "ok")
	wantReply(t, a.URL()+"/metrics", http.StatusOK, "go_goroutines")
	wantReply(t, a.URL()+"/readyz", http.StatusServiceUnavailable, "starting")
	wantReply(t, a.URL()+"/v1/quarantine", http.StatusServiceUnavailable, `{"error":"starting"}`)
	must(t, a.Stop())
}

func TestADataFolderServesOneProcessOfEachRole(t *testing.T) {
	cfg := scratch(t)
	detector, err := lockData(cfg.Data, Detector)
	must(t, err)
	defer detector.Close()
	if _, err := Start(t.Context(), cfg, All()...); !strings.Contains(fmt.Sprint(err), "in use by another detector") {
		t.Errorf("got %v", err)
	}
	start(t, cfg, Ingest) // the failed start has let go of its lock
}

func TestAFailedStartEndsTheWait(t *testing.T) {
	cfg := scratch(t)
	first := start(t, cfg, Reconciler)
	must(t, first.WaitReady(t.Context()))
	wantReply(t, first.URL()+"/v1/events", http.StatusNotFound, "")
	must(t, first.Stop())

	cfg.Partitions++
	second := start(t, cfg, Reconciler)
	for _, err := range []error{second.WaitReady(t.Context()), second.Wait()} {
		if !strings.Contains(fmt.Sprint(err), "has 2 partitions") {
			t.Errorf("got %v", err)
		}
	}
}

package e2e

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/cli"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/testenv"
)

func TestATokenIsSharedByTheIngestsOfACluster(t *testing.T) {
	t.Parallel()
	cfg := config.Default()
	cfg.Kafka.Brokers, cfg.TopicPrefix, cfg.Partitions, cfg.Listen = testenv.Kafka(t), testenv.Name(t)+".", 1, "127.0.0.1:0"
	cfg.Stores = map[string]config.Store{"unowned": {}}
	ingest := func() cli.Remote {
		cfg.Data = t.TempDir()
		a, err := app.Start(t.Context(), cfg, app.Ingest)
		must(t, err)
		t.Cleanup(func() { _ = a.Wait() })
		must(t, a.WaitReady(t.Context()))
		admin, err := a.AdminToken()
		must(t, err)
		return cli.Remote{Server: a.URL(), Token: admin}
	}
	first, second := ingest(), ingest()
	var secret bytes.Buffer
	must(t, (&cli.TokenCreate{Name: "board", Role: "viewer", Remote: first}).Run(t.Context(), &cli.Console{Out: &secret, Err: t.Output()}))

	viewer, err := client.New(second.Server, secret.String())
	must(t, err)
	// A follow reports on its headers, so once this is called it is open.
	revoke := func(string) {
		must(t, (&cli.TokenRevoke{Which: "board", Remote: first}).Run(t.Context(), &cli.Console{Out: t.Output(), Err: t.Output()}))
	}
	for _, err = range viewer.Verdicts(t.Context(), client.Query{Follow: true, Unprotected: revoke}) {
	}
	if err == nil || !strings.Contains(err.Error(), "cut short: the token was revoked") {
		t.Errorf("the follow ended with %v", err)
	}
	for _, err := range viewer.Verdicts(t.Context(), client.Query{}) {
		if refused, ok := errors.AsType[*client.RefusedError](err); ok && refused.Status == http.StatusUnauthorized {
			return
		}
	}
	t.Error("the token still works")
}

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(withServices{m}, map[string]func(){"memvigil": main}) }

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Setup: chooseAddress,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ready": ready, "post": post, "until": until,
			"postgres": postgres(t), "sql": sql, "now": now, "eventually": eventually,
		},
	})
}

// chooseAddress gives each script a port of its own, for its server and its commands.
func chooseAddress(env *testscript.Env) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	env.Setenv("MEMVIGIL_LISTEN", listener.Addr().String())
	return listener.Close()
}

// ready waits for the script's server.
func ready(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(retry(func() error { return request(ts, http.MethodGet, "/readyz", "", "") }))
}

// post FILE sends events to the script's server.
func post(ts *testscript.TestScript, _ bool, args []string) {
	token := strings.TrimSpace(ts.ReadFile("memvigil-data/admin.token"))
	ts.Check(request(ts, http.MethodPost, "/v1/events", token, ts.ReadFile(args[0])))
}

// until FILE TEXT waits for a background command to write TEXT to FILE.
func until(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(retry(func() error {
		if text := ts.ReadFile(args[0]); !strings.Contains(text, args[1]) {
			return fmt.Errorf("%s has only %q", args[0], text)
		}
		return nil
	}))
}

func request(ts *testscript.TestScript, method, route, token, body string) error {
	req, err := http.NewRequest(method, "http://"+ts.Getenv("MEMVIGIL_LISTEN")+route, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return nil
}

func retry(op func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := op(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

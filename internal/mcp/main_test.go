package mcp_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	// The program is built from it, so a change to it must void a cached result.
	_ "github.com/memvigil/memvigil/internal/cli"
)

const (
	serverVersion = "2026.8.31"
	// sdkVersion pins the server's one dependency.
	sdkVersion = "1.32.3"
	// patience is how long anything may take on a busy machine. It is no measure of speed.
	patience = 90 * time.Second
)

var soak = flag.Bool("soak", false, "run the honest workload whole")

var binary = sync.OnceValues(func() (string, error) {
	path, err := filepath.Abs("../../bin/mcp/memvigil")
	if err != nil {
		return "", err
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../../cmd/memvigil").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the program: %w\n%s", err, out)
	}
	return path, nil
})

// installation is a folder of the cache that has the real server.
var installation = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "memvigil", "mcp-server-memory-"+serverVersion+"-"+sdkVersion)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	draft := fmt.Sprintf("%s.%d", dir, os.Getpid())
	defer func() { _ = os.RemoveAll(draft) }()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	npm := exec.CommandContext(ctx, "npm", "install", "--prefix", draft, "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact",
		"@modelcontextprotocol/server-memory@"+serverVersion, "@modelcontextprotocol/sdk@"+sdkVersion)
	if out, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the memory server, which needs Node.js: %w\n%s", err, out)
	}
	return dir, os.Rename(draft, dir)
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func serverScript() string {
	return filepath.Join(must(installation()), "node_modules/@modelcontextprotocol/server-memory/dist/index.js")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

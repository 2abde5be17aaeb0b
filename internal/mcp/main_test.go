package mcp_test

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	// The program is built from it, so a change to it must void a cached result.
	_ "github.com/memvigil/memvigil/internal/cli"
	"github.com/memvigil/memvigil/testenv"
)

// patience is how long anything may take on a busy machine. It is no measure of speed.
const patience = 90 * time.Second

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
	return filepath.Join(must(testenv.MemoryServer()), "node_modules/@modelcontextprotocol/server-memory/dist/index.js")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

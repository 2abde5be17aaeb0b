// Package testenv starts a real Kafka broker and a real Postgres server on
// loopback for tests and benchmarks, installing and caching what is missing.
package testenv

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var exits struct {
	sync.Mutex
	funcs []func()
}

// Main runs a package's tests, stops the services that they shared, and exits.
// Call it from TestMain.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main for a TestMain that has more to do before it exits.
func Run(m *testing.M) int {
	code := m.Run()
	exits.Lock()
	funcs := exits.funcs
	exits.Unlock()
	for _, f := range slices.Backward(funcs) {
		f()
	}
	return code
}

// atExit has Main call f once the tests have run.
func atExit(f func()) {
	exits.Lock()
	defer exits.Unlock()
	exits.funcs = append(exits.funcs, f)
}

// maxNameStem leaves room for a suffix within Postgres's 63-byte identifiers.
const maxNameStem = 24

// Name returns a new name on each call, for a topic prefix or a database. It
// is made of a-z, 0-9 and _, starts with a letter, and is at most 35 bytes.
func Name(tb testing.TB) string {
	stem := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(strings.TrimPrefix(tb.Name(), "Test")))
	return "t_" + stem[:min(len(stem), maxNameStem)] + "_" + strings.ToLower(rand.Text()[:8])
}

var givenPorts sync.Map

// freePort returns a loopback port that is free now, and never the same twice.
func freePort() (int, error) {
	const tries = 100
	for range tries {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		if err := listener.Close(); err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		if _, given := givenPorts.LoadOrStore(port, true); !given {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port in %d tries", tries)
}

// cacheDir returns the folder that keeps downloads between runs, creating it.
func cacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w", err)
	}
	dir := filepath.Join(base, "memvigil")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("create the cache folder: %w", err)
	}
	return dir, nil
}

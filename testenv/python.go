package testenv

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Python returns an interpreter that has the client, its integrations and its
// test packages. It is that of "make python-env", which it runs.
func Python(tb testing.TB) string {
	tb.Helper()
	path, err := python()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

var python = sync.OnceValues(func() (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	lock, err := awaitFileLock(context.Background(), filepath.Join(cache, "python.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	env := filepath.Join(cache, "python")
	if out, err := exec.Command("make", "-C", checkout(), "python-env", "PYTHON_ENV="+env).CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the Python packages: %w\n%s", err, lastLines(out))
	}
	return filepath.Join(env, "bin", "python"), nil
})

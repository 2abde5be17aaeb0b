package testenv

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const pgbouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = transaction
auth_type = trust
auth_file = %s
`

// PgBouncer puts a pooler in transaction mode before a postgres:// URL, until the test ends, and returns the URL through it.
func PgBouncer(tb testing.TB, dsn string) string {
	tb.Helper()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("start PgBouncer: %v", err)
		}
	}
	program, err := pgbouncerProgram(tb.Context())
	check(err)
	target, err := url.Parse(dsn)
	check(err)
	port, err := freePort()
	check(err)
	// It will not run as root, and no other user can enter the test's own folder.
	dir, err := os.MkdirTemp("", "memvigil-pgbouncer-")
	check(err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(os.Chmod(dir, 0o755)) //nolint:gosec // as above
	users, settings, log := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "log")
	password, _ := target.User.Password()
	for path, text := range map[string]string{
		users:    fmt.Sprintf("%q %q\n", target.User.Username(), password),
		settings: fmt.Sprintf(pgbouncerConfig, target.Hostname(), target.Port(), port, users),
	} {
		check(os.WriteFile(path, []byte(text), 0o644)) //nolint:gosec // as above
	}
	command := []string{program, settings}
	if os.Geteuid() == 0 {
		command = []string{program, "-u", "nobody", settings}
	}
	server, err := startChild(log, command...)
	check(err)
	tb.Cleanup(server.kill)
	target.Host = fmt.Sprint("127.0.0.1:", port)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err = postgresExec(target.String()); err == nil {
			return target.String()
		} else if !server.running() || time.Now().After(deadline) {
			output, _ := os.ReadFile(log)
			check(fmt.Errorf("%w\n%s", err, lastLines(output)))
		}
	}
}

// pgbouncerProgram installs Debian's if it is missing, and waits for any other test that is installing something.
func pgbouncerProgram(ctx context.Context) (string, error) {
	const debian = "/usr/sbin/pgbouncer"
	for _, name := range []string{"pgbouncer", debian} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	const script = `apt-get update; apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends pgbouncer`
	install := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install it, with apt-get install pgbouncer or brew install pgbouncer: %w\n%s", err, lastLines(out))
	}
	return debian, nil
}

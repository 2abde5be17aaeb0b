package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

var errNoPostgres = errors.New("no Postgres server is installed: install version 14 or later " +
	"(apt-get install postgresql, or brew install postgresql) or micromamba, or set " + postgresEnv)

// postgresBin returns the folder of initdb and postgres, installing them if need be.
func postgresBin(ctx context.Context) (string, error) {
	if bin := findPostgres(); bin != "" {
		return bin, nil
	}
	cache, err := postgresCache()
	if err != nil {
		return "", err
	}
	// Several test binaries may get here at once.
	lock, err := os.Create(filepath.Join(cache, "postgres.lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return installPostgres(ctx, filepath.Join(cache, "postgres"))
}

// postgresCache avoids root's home, which the server's user cannot enter.
func postgresCache() (string, error) {
	if os.Geteuid() != 0 {
		return cacheDir()
	}
	const dir = "/var/cache/memvigil"
	return dir, os.MkdirAll(dir, 0o755)
}

func findPostgres() string {
	folders, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin")
	slices.Reverse(folders)
	if path, err := exec.LookPath("postgres"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			folders = slices.Insert(folders, 0, filepath.Dir(path))
		}
	}
	if i := slices.IndexFunc(folders, hasPostgres); i >= 0 {
		return folders[i]
	}
	return ""
}

func hasPostgres(bin string) bool {
	_, noServer := os.Stat(filepath.Join(bin, "postgres"))
	_, noInit := os.Stat(filepath.Join(bin, "initdb"))
	return noServer == nil && noInit == nil
}

func installPostgres(ctx context.Context, prefix string) (string, error) {
	condaBin := filepath.Join(prefix, "bin")
	found := func() string {
		if hasPostgres(condaBin) {
			return condaBin
		}
		return findPostgres()
	}
	var steps [][]string
	if os.Geteuid() == 0 {
		steps = append(steps, []string{"apt-get", "update"}, []string{"apt-get", "install", "-y", "--no-install-recommends", "postgresql"})
	}
	steps = append(steps, []string{"micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "postgresql"})
	failures := []error{errNoPostgres}
	for _, step := range steps {
		if found() != "" {
			break
		}
		cmd := exec.CommandContext(ctx, step[0], step[1:]...)
		cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if out, err := cmd.CombinedOutput(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w\n%s", cmd, err, out))
		}
	}
	if bin := found(); bin != "" {
		return bin, nil
	}
	return "", errors.Join(failures...)
}

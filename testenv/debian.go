package testenv

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
)

// DebianProgram returns the path of a program: the one on PATH, or else the one
// in a Debian package. A package that holds a service is only unpacked, into the
// cache, so that nothing is started or enabled. Any other is installed, which needs root.
func DebianProgram(ctx context.Context, program, debianPackage string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "debian-"+debianPackage)
	if path := findProgram(root, program); path != "" {
		return path, nil
	}
	// Several test binaries may get here at once, and apt serves one at a time.
	lock, err := awaitFileLock(ctx, filepath.Join(cache, "debian.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if findProgram(root, program) == "" {
		if err := fetchDebian(ctx, debianPackage, root); err != nil {
			return "", fmt.Errorf("put %s on PATH (on Debian: apt-get install %s): %w", program, debianPackage, err)
		}
	}
	if path := findProgram(root, program); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("put %s on PATH: Debian's package %s does not have it", program, debianPackage)
}

// findProgram looks on PATH, and in a package that was unpacked at root.
func findProgram(root, program string) string {
	for _, folder := range []string{"", filepath.Join(root, "usr/bin"), filepath.Join(root, "usr/sbin")} {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return path
		}
	}
	return ""
}

// fetchDebian makes root appear only once it is complete.
func fetchDebian(ctx context.Context, debianPackage, root string) error {
	work, err := os.MkdirTemp(filepath.Dir(root), "fetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	run := func(program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = work, append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, lastLines(out))
		}
		return nil
	}
	slog.Info("fetching with apt-get", "package", debianPackage)
	// The lists may be good enough even if the update fails.
	_ = run("apt-get", "update")
	if err := run("apt-get", "download", debianPackage); err != nil {
		return err
	}
	debs, _ := filepath.Glob(filepath.Join(work, "*.deb"))
	if len(debs) != 1 {
		return fmt.Errorf("apt-get download %s gave %d packages", debianPackage, len(debs))
	}
	unpacked := filepath.Join(work, "root")
	if err := run("dpkg-deb", "--extract", debs[0], unpacked); err != nil {
		return err
	}
	if holdsService(unpacked) {
		return os.Rename(unpacked, root)
	}
	return run("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "--yes", "--no-install-recommends", debs[0])
}

func holdsService(root string) bool {
	for _, pattern := range []string{"etc/init.d/*", "lib/systemd/system/*.service", "usr/lib/systemd/system/*.service"} {
		if found, _ := filepath.Glob(filepath.Join(root, pattern)); len(found) > 0 {
			return true
		}
	}
	return false
}

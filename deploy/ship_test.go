package deploy

import (
	"debug/elf"
	"debug/macho"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const module = "github.com/memvigil/memvigil"

var whole = flag.Bool("ship", false, "build and try the release, and go install, which takes minutes")

func needsFlag(t *testing.T) {
	t.Helper()
	if !*whole {
		t.Skip("it builds everything several times: run make test-dist")
	}
}

// runsTheDemo runs the program far from the checkout.
func runsTheDemo(t *testing.T, program string) {
	t.Helper()
	told := run(t, t.TempDir(), nil, program, "demo")
	for _, kind := range []string{"divergence", "tainted"} {
		if !strings.Contains(told, kind) {
			t.Errorf("the demo has no %s:\n%s", kind, told)
		}
	}
	if version := run(t, "", nil, program, "version"); !strings.HasPrefix(version, "memvigil v") {
		t.Errorf("the version is %q", version)
	}
}

// Git is told that the project's URL is this checkout, so it installs what is committed.
func TestGoInstall(t *testing.T) {
	needsFlag(t)
	bin, commit := t.TempDir(), strings.TrimSpace(run(t, "..", nil, "git", "rev-parse", "HEAD"))
	run(t, t.TempDir(), []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + must(filepath.Abs("..")) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/memvigil@"+commit)
	runsTheDemo(t, filepath.Join(bin, "memvigil"))
}

func TestDist(t *testing.T) {
	needsFlag(t)
	dir := t.TempDir()
	run(t, "..", nil, "make", "dist", "DIST="+dir)
	if checked := run(t, dir, nil, "shasum", "-a", "256", "-c", "SHA256SUMS"); strings.Count(checked, ": OK") != 5 {
		t.Errorf("want four archives and a wheel:\n%s", checked)
	}
	for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
		run(t, dir, nil, "tar", "-xzf", "memvigil-"+platform+".tar.gz")
		for _, program := range []string{"memvigil", "ingest", "detector", "reconciler"} {
			if got := builtFor(filepath.Join(dir, "memvigil-"+platform, program)); got != platform {
				t.Errorf("%s of %s is for %s", program, platform, got)
			}
		}
	}
	runsTheDemo(t, filepath.Join(dir, "memvigil-"+runtime.GOOS+"-"+runtime.GOARCH, "memvigil"))

	run(t, dir, nil, "python3", "-m", "venv", "venv")
	run(t, dir, nil, filepath.Join(dir, "venv/bin/pip"), "install", "--no-index", must(filepath.Glob(dir + "/*.whl"))[0])
	found := run(t, dir, nil, filepath.Join(dir, "venv/bin/python"), "-c", "import memvigil; print(memvigil.__path__[0], end='')")
	if _, err := os.Stat(filepath.Join(found, "py.typed")); err != nil || !strings.Contains(found, "venv") {
		t.Errorf("the wheel's package is at %s: %v", found, err)
	}
}

func builtFor(program string) string {
	if f, err := macho.Open(program); err == nil {
		defer f.Close()
		return "darwin-" + map[macho.Cpu]string{macho.CpuAmd64: "amd64", macho.CpuArm64: "arm64"}[f.Cpu]
	}
	f := must(elf.Open(program))
	defer f.Close()
	if f.Section(".interp") != nil {
		return "a dynamic linker"
	}
	return "linux-" + map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[f.Machine]
}

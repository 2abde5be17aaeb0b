package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version prints the version.
type Version struct{}

// Run implements the command.
func (Version) Run(console *Console) error {
	_, err := fmt.Fprintln(console.Out, versionLine("memvigil"))
	return err
}

// versionLine uses the module's version, which Go takes from the tag or commit.
func versionLine(name string) string {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s %s/%s", name, version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

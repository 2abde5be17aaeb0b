package mcp

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	fileVariable  = "MEMORY_FILE_PATH"
	serverPackage = "@modelcontextprotocol/server-memory"
	serverProgram = "mcp-server-memory"
	// npxTimeout allows for a first download.
	npxTimeout = 2 * time.Minute
)

var errNoFile = errors.New("cannot tell which file the server keeps its memory in; give --file, or an absolute path in " + fileVariable)

// locate finds the file as the server does: a relative path, like the default, begins at its script's folder.
func locate(ctx context.Context, flag string, command []string) (string, error) {
	name := os.Getenv(fileVariable)
	if flag != "" || filepath.IsAbs(name) {
		return resolveFile(cmp.Or(flag, name))
	}
	dir := scriptFolder(append(slices.Clone(command), npxPrograms(ctx, command)...))
	if dir == "" {
		return "", errNoFile
	}
	if name == "" {
		if name = "memory.jsonl"; !exists(filepath.Join(dir, name)) && exists(filepath.Join(dir, "memory.json")) {
			name = "memory.json" // Older servers wrote this one.
		}
	}
	return resolveFile(filepath.Join(dir, name))
}

// scriptFolder returns the folder of the first word that is the server's script, or a link to it.
func scriptFolder(words []string) string {
	for _, word := range words {
		if found, err := exec.LookPath(word); err == nil {
			word = found
		}
		script, err := resolve(word)
		if err != nil || filepath.Ext(script) != ".js" {
			continue
		}
		var manifest fields
		text, _ := os.ReadFile(filepath.Join(script, "..", "..", "package.json"))
		if decode(text, &manifest) == nil && manifest.text("name") == serverPackage {
			return filepath.Dir(script)
		}
	}
	return ""
}

// npxPrograms asks npx where it would look for the server's program.
func npxPrograms(ctx context.Context, command []string) (paths []string) {
	at := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, serverPackage) })
	if at < 1 || strings.TrimSuffix(filepath.Base(command[0]), ".cmd") != "npx" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, npxTimeout)
	defer cancel()
	npx := exec.CommandContext(ctx, command[0], slices.Concat(command[1:at], []string{"--package", command[at], "--", "node", "-p", "process.env.PATH"})...)
	npx.Env = serverEnviron()
	path, _ := npx.Output() // A failure finds nothing.
	for _, dir := range filepath.SplitList(strings.TrimSpace(string(path))) {
		paths = append(paths, filepath.Join(dir, serverProgram))
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// resolveFile leaves a link in the last place alone, since the server's next save replaces it.
func resolveFile(path string) (string, error) {
	if strings.HasPrefix(path, "~") {
		return "", errors.New(`the memory file's path begins with "~", which only a shell expands; give it in full`)
	}
	dir, err := resolve(filepath.Dir(path))
	if err != nil {
		return "", errors.Join(errors.New("the memory file's folder must exist"), err)
	}
	return filepath.Join(dir, filepath.Base(path)), nil
}

package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// maxProblems is how many faults one error lists.
const maxProblems = 20

// Default returns the configuration of a process that was given none.
func Default() Config {
	return Config{
		Data:        "memvigil-data",
		Listen:      "127.0.0.1:7411",
		TopicPrefix: "memvigil.",
		Partitions:  8,
	}
}

// Source is where settings come from. Each overrides the ones before it.
type Source struct {
	// File is the YAML file, if there is one.
	File string
	// Env is the environment, as os.Environ gives it.
	Env   []string
	Flags []Flag
	// NoSecrets leaves out the check that each DSN is there, and the like, for
	// a process that never connects to a store.
	NoSecrets bool
}

// Flag is a setting that was given on the command line.
type Flag struct {
	// Name is the flag as typed, for messages.
	Name string
	// Setting is its path in the file, such as kafka.brokers.
	Setting string
	Value   string
}

// Load reads and checks a configuration. Its error has a line for each fault,
// and never holds a secret.
func Load(src Source) (Config, error) {
	l, err := read(src)
	if err != nil {
		return Config{}, err
	}
	l.validate(!src.NoSecrets)
	return l.cfg, l.err()
}

// Peek is Load without the checks of meaning, for a command that only needs to
// find the running server.
func Peek(src Source) (Config, error) {
	l, err := read(src)
	if err != nil {
		return Config{}, err
	}
	return l.cfg, nil
}

// loader builds a Config, and remembers where each setting came from.
type loader struct {
	cfg      Config
	file     string
	origins  map[string]string
	problems []error
	nodes    int
}

func read(src Source) (*loader, error) {
	l := &loader{cfg: Default(), file: src.File, origins: map[string]string{}}
	if src.File != "" {
		root, err := parseFile(src.File)
		if err != nil {
			return nil, err
		}
		l.decode(root, reflect.ValueOf(&l.cfg).Elem(), "")
		l.anchorPaths(filepath.Dir(src.File))
	}
	l.applyEnv(src.Env)
	for _, flag := range src.Flags {
		l.override(strings.Split(flag.Setting, "."), flag.Value, flag.Name)
	}
	l.fillDefaults()
	return l, l.err()
}

// anchorPaths makes the file's paths mean the same from any working folder.
func (l *loader) anchorPaths(dir string) {
	var paths []*string
	if l.origins["data"] != "" {
		paths = append(paths, &l.cfg.Data)
	}
	if tls := l.cfg.Kafka.TLS; tls != nil {
		paths = append(paths, &tls.CA, &tls.Cert, &tls.Key)
	}
	for i := range l.cfg.Tokens {
		paths = append(paths, &l.cfg.Tokens[i].File)
	}
	if vault := l.cfg.Vault; vault != nil {
		paths = append(paths, &vault.Dir, &vault.KeyFile)
	}
	for _, s := range l.cfg.Stores {
		if s.Callback != nil {
			paths = append(paths, &s.Callback.SecretFile)
		}
	}
	paths = slices.Concat(paths, l.cfg.TLS.paths(), l.cfg.Snapshots.paths(), l.cfg.Secret.paths(), l.sinkPaths())
	for _, path := range paths {
		*path = expandHome(*path)
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

// fail records a fault of a setting, at the nearest place that set it.
func (l *loader) fail(path, format string, args ...any) {
	at := path
	for at != "" && l.origins[at] == "" {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	l.failAt(cmp.Or(l.origins[at], l.file), cmp.Or(path, "the file")+" "+fmt.Sprintf(format, args...))
}

func (l *loader) failAt(origin, message string) {
	if origin != "" {
		message = origin + ": " + message
	}
	l.problems = append(l.problems, errors.New(message))
}

func (l *loader) err() error {
	if more := len(l.problems) - maxProblems; more > 0 {
		return errors.Join(append(slices.Clone(l.problems[:maxProblems]), fmt.Errorf("and %d more", more))...)
	}
	return errors.Join(l.problems...)
}

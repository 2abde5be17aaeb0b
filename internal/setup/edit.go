package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/memvigil/memvigil/internal/config"
)

var errLayout = errors.New("its layout is not one that can be edited safely")

// SetProtection writes a store's owner and mode into a configuration file, and
// leaves every other byte as it is. It reports whether the file changed.
func SetProtection(path, store, owner, mode string) (changed bool, err error) {
	want, err := config.Peek(config.Source{File: path})
	if err != nil {
		return false, err
	}
	s, named := want.Stores[store]
	if !named {
		return false, fmt.Errorf("it has no store %q", store)
	} else if s.Owner == owner && modeOf(s) == mode {
		return false, nil
	}
	original, err := config.ReadText("the configuration", path)
	text := string(original)
	if err == nil && modeOf(s) != mode {
		s.Settings.Mode = &mode
		text, err = setSetting(text, store, "mode", mode)
	}
	if err == nil && s.Owner != owner {
		s.Owner = owner
		text, err = setSetting(text, store, "owner", owner)
	}
	if err != nil {
		return false, err
	}
	want.Stores[store] = s
	err = rewrite(path, original, text, want)
	return err == nil, err
}

// rewrite keeps the file's encoding, mode and owner, and a link to it. The draft must mean just what is wanted.
func rewrite(path string, original []byte, text string, want config.Config) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	} else if info.Mode()&0o200 == 0 {
		return errors.New("it is read-only")
	}
	raw, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	encoded, err := encodingOf(raw, original).NewEncoder().String(text)
	if err != nil {
		return err
	}
	return replace(target, []byte(encoded), info.Mode().Perm(), func(draft string) error {
		got, err := config.Peek(config.Source{File: draft})
		if err != nil || !reflect.DeepEqual(withoutPaths(got), withoutPaths(want)) {
			return errLayout
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Getuid() {
			return os.Chown(draft, int(stat.Uid), int(stat.Gid))
		} else if ok {
			_ = os.Chown(draft, -1, int(stat.Gid)) // Only a member may give it to a group.
		}
		return nil
	})
}

// withoutPaths is the stores, but for what depends on the file's folder.
func withoutPaths(cfg config.Config) map[string]config.Store {
	for name, s := range cfg.Stores {
		s.Callback = nil
		cfg.Stores[name] = s
	}
	return cfg.Stores
}

func encodingOf(raw, text []byte) encoding.Encoding {
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if again, err := e.NewEncoder().Bytes(text); err == nil && bytes.Equal(again, raw) {
			return e
		}
	}
	return encoding.Nop
}

func child(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return nil
}

var scalarText = regexp.MustCompile(`^("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^\s,}#]*)`)

// setSetting replaces a setting's value, or puts the setting before the store's first.
func setSetting(text, store, name, value string) (string, error) {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) != nil || len(doc.Content) == 0 {
		return "", errLayout
	}
	section := child(child(doc.Content[0], "stores"), store)
	if section == nil || section.Kind != yaml.MappingNode || len(section.Content) == 0 {
		return "", errLayout
	}
	lines, old := strings.SplitAfter(text, "\n"), child(section, name)
	at := old
	if old == nil {
		at = section.Content[0]
	}
	if at.Line > len(lines) || at.Column-1 > len([]rune(lines[at.Line-1])) {
		return "", errLayout
	}
	line := []rune(lines[at.Line-1])
	before, after, setting := string(line[:at.Column-1]), string(line[at.Column-1:]), name+": "+scalar(value)
	switch {
	case old != nil && strings.HasSuffix(before, ":"):
		lines[at.Line-1] = before + " " + scalar(value) + after
	case old != nil:
		lines[at.Line-1] = before + scalar(value) + after[len(scalarText.FindString(after)):]
	case section.Style&yaml.FlowStyle != 0:
		lines[at.Line-1] = before + setting + ", " + after
	default:
		// It goes above the comments, which belong to the setting below them.
		above := at.Line - 1
		for strings.HasPrefix(strings.TrimSpace(lines[above-1]), "#") {
			above--
		}
		ending := lines[above-1][len(strings.TrimRight(lines[above-1], "\r\n")):]
		lines = slices.Insert(lines, above, before+setting+ending)
	}
	return strings.Join(lines, ""), nil
}

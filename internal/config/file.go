package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes limits the configuration file.
const MaxFileBytes = 1 << 20

var (
	// YAML does not take these for indentation, or for the space after a name.
	badSpace = regexp.MustCompile(`(?m)^ *([\t\x{a0}][ \t\x{a0}]*[^\s#\x{a0}]|\w+:\x{a0})`)
	// A line of only tabs means nothing, but the parser refuses it.
	blankLine = regexp.MustCompile(`(?m)^[ \t\x{a0}]+(#|\r?$)`)

	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

// parseFile returns the file's one document, which is null if it is empty.
func parseFile(path string) (*yaml.Node, error) {
	text, err := ReadText("the configuration", path)
	if err != nil {
		return nil, err
	}
	text = blankLine.ReplaceAll(text, []byte("$1"))
	switch docs, err := documents(text); {
	case err != nil:
		return nil, syntaxError(path, text, err)
	case len(docs) == 0:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}, nil
	case len(docs) > 1:
		return nil, fmt.Errorf("%s:%d: a second YAML document begins here; the file must have one", path, docs[1].Line)
	default:
		return docs[0].Content[0], nil
	}
}

// documents leaves out the empty ones.
func documents(text []byte) (docs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil:
			return nil, err
		case !isNull(doc.Content[0]):
			docs = append(docs, &doc)
		}
	}
}

// ReadText returns a file of up to MaxFileBytes as UTF-8, from that or UTF-16.
// what names it in errors, which quote none of it.
func ReadText(what, path string) ([]byte, error) {
	raw, err := readLimited(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", what, err)
	}
	var plain transform.Transformer = transform.Nop
	switch bytes.IndexByte(raw, 0) {
	case 0:
		plain = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		plain = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(plain), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: not UTF-8 or UTF-16 text: %w", path, err)
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: not UTF-8 or UTF-16 text; save the file as UTF-8", path, i+1)
		}
	}
	return text, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(raw) > MaxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, MaxFileBytes>>20)
	}
	return raw, err
}

func syntaxError(path string, text []byte, err error) error {
	if at := badSpace.FindIndex(text); at != nil {
		line := bytes.Count(text[:at[0]], []byte("\n")) + 1
		return fmt.Errorf("%s:%d: has a tab or a no-break space where YAML needs a plain space", path, line)
	}
	// The parser's line is often where the section began. The line at fault is
	// the first by which the same error appears.
	lines := bytes.SplitAfter(text, []byte("\n"))
	line := 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, early := documents(bytes.Join(lines[:i+1], nil))
		return early != nil && early.Error() == err.Error()
	})
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "anchor") {
		// The parser would repeat the text, and it may be a password.
		cause = "a value begins with * but names no anchor; put it in quotes"
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s", path, line, cause)
}

func expandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !ok || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

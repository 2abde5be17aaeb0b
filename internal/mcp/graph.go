package mcp

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/memvigil/memvigil/schemas"
)

// graph is the memory file at one moment. It is never changed.
type graph struct {
	raw    []byte
	lines  []line
	items  map[string][]item
	hashes map[string]schemas.Hash
	// fault says why the server cannot load the file, and quotes none of it.
	fault string
}

// line has no key if the server skips it.
type line struct {
	text, key string
	item      item
	// hash is its key's, if no other line has that key.
	hash schemas.Hash
}

// parseGraph reads what an editor may have saved, so that a new encoding is not
// taken for the loss of every memory. It reuses the lines that earlier has.
func parseGraph(s secret, raw []byte, earlier *graph) *graph {
	g := &graph{raw: raw, items: map[string][]item{}, hashes: map[string]schemas.Hash{}}
	known := make(map[string]line, len(earlier.lines))
	for _, l := range earlier.lines {
		known[l.text] = l
	}
	number := 0
	for text := range strings.SplitSeq(g.plainText(), "\n") {
		number++
		if text = strings.TrimSuffix(text, "\r"); strings.Trim(text, " \t\r\v\f\u00a0\ufeff") == "" {
			continue
		}
		l, ok := known[text]
		if !ok {
			l = parseLine(s, text)
		}
		if l.item.Type == unreadable && g.fault == "" {
			g.fault = fmt.Sprintf("line %d is not a JSON object", number)
		}
		if g.lines = append(g.lines, l); l.key != "" {
			g.items[l.key], g.hashes[l.key] = append(g.items[l.key], l.item), l.hash
		}
	}
	for key, items := range g.items {
		if len(items) > 1 {
			g.hashes[key] = s.hash(key, items)
		}
	}
	return g
}

// plainText returns the file as UTF-8 with line feeds, and notes a form that the server cannot load.
func (g *graph) plainText() string {
	var plain transform.Transformer = transform.Nop
	switch head := g.raw[:min(2, len(g.raw))]; string(head) {
	case "\x00{":
		plain = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case "{\x00":
		plain = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(plain), g.raw)
	if err != nil {
		text = g.raw
	}
	trimmed := bytes.TrimSpace(text)
	if len(trimmed) > 0 && !bytes.Equal(text, g.raw) {
		g.fault = "it has a byte order mark or is UTF-16; save it as UTF-8 without a BOM"
	}
	if !bytes.Contains(trimmed, []byte("\n")) && bytes.Contains(trimmed, []byte("}\r{")) {
		g.fault = "its lines end in CR; save it with LF or CRLF"
		return strings.ReplaceAll(string(text), "\r", "\n")
	}
	return string(text)
}

func parseLine(s secret, text string) line {
	l := line{text: text}
	var value any
	err := decode([]byte(text), &value)
	switch o, _ := value.(object); {
	case err != nil || value == nil:
		l.item = item{Type: unreadable, Text: strings.ToValidUTF8(text, "\ufffd")}
	case o["type"] == entity:
		l.item = itemOf(entity, o)
	case o["type"] == relation:
		l.item = itemOf(relation, o)
	default:
		return l
	}
	l.key = s.key(l.item)
	l.hash = s.hash(l.key, []item{l.item})
	return l
}

func (g *graph) keys() []string { return slices.Sorted(maps.Keys(g.items)) }

// has reports whether the file holds exactly that item under the key.
func (g *graph) has(key string, i item) bool {
	want := encode(i)
	return slices.ContainsFunc(g.items[key], func(held item) bool { return bytes.Equal(encode(held), want) })
}

// with returns the file's text with the key holding those items, and every other line as it was.
func (g *graph) with(key string, items []item) []byte {
	var lines [][]byte
	put := func() {
		for _, i := range items {
			lines = append(lines, i.line())
		}
		items = nil
	}
	for _, l := range g.lines {
		if l.key == key {
			put()
		} else {
			lines = append(lines, []byte(l.text))
		}
	}
	put()
	return bytes.Join(lines, []byte("\n"))
}

package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag = "!!null"
	// maxNodes bounds what aliases may expand to.
	maxNodes = 200_000
)

var placeholder = regexp.MustCompile(`\$\{[A-Za-z_]\w*(:?-[^}]*)?\}`)

// decode stores a node in v. The library's own decoder is not used, since its
// errors name Go types, quote values that may be secret, and lack the path.
func (l *loader) decode(node *yaml.Node, v reflect.Value, path string) {
	if !l.spend() {
		return
	}
	node = resolve(node)
	switch v.Kind() {
	case reflect.Pointer:
		l.decodePointer(node, v, path)
	case reflect.Struct:
		l.decodeStruct(node, v, path)
	case reflect.Map:
		l.decodeMap(node, v, path)
	case reflect.Slice:
		l.decodeList(node, v, path)
	default:
		l.decodeScalar(node, v, path)
	}
}

func (l *loader) spend() bool {
	l.nodes++
	if l.nodes == maxNodes {
		l.failAt(l.file, fmt.Sprintf("with its aliases the file is over the limit of %d values", maxNodes))
	}
	return l.nodes < maxNodes
}

// decodePointer turns a section on by its mere presence, so that a bare "tls:"
// never means plain text, nor a bare "postgres:" an unwatched table.
func (l *loader) decodePointer(node *yaml.Node, v reflect.Value, path string) {
	if isNull(node) && v.Type().Elem().Kind() != reflect.Struct {
		return
	}
	if isSwitch(v.Type()) && node.Kind == yaml.ScalarNode && !isNull(node) {
		l.decodeScalar(node, v, path)
		return
	}
	v.Set(reflect.New(v.Type().Elem()))
	l.decode(node, v.Elem(), path)
}

func (l *loader) decodeStruct(node *yaml.Node, v reflect.Value, path string) {
	fields := fieldsOf(v.Type())
	for _, entry := range l.entries(node, path) {
		index, ok := fields[entry.key.Value]
		if !ok {
			l.unknown(entry.key, path, slices.Sorted(maps.Keys(fields)))
			continue
		}
		l.decode(entry.value, v.FieldByIndex(index), l.note(entry.key, join(path, entry.key.Value)))
	}
}

func (l *loader) decodeMap(node *yaml.Node, v reflect.Value, path string) {
	for _, entry := range l.entries(node, path) {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		item := reflect.New(v.Type().Elem()).Elem()
		l.decode(entry.value, item, l.note(entry.key, join(path, entry.key.Value)))
		v.SetMapIndex(reflect.ValueOf(entry.key.Value), item)
	}
}

// decodeList also takes one item that was written without its brackets.
func (l *loader) decodeList(node *yaml.Node, v reflect.Value, path string) {
	items := node.Content
	switch {
	case isNull(node):
		return
	case node.Kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.String && !strings.HasSuffix(path, ".prefixes"):
		l.decodeScalar(node, v, path) // split at commas, which a key prefix may contain
		return
	case node.Kind != yaml.SequenceNode:
		items = []*yaml.Node{node}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if l.nodes < maxNodes {
			l.decode(item, v.Index(i), l.note(item, fmt.Sprintf("%s[%d]", path, i)))
		}
	}
}

func (l *loader) decodeScalar(node *yaml.Node, v reflect.Value, path string) {
	switch {
	case isNull(node):
	case node.Kind != yaml.ScalarNode:
		l.fail(path, "must be one value, not a list or a section")
	case placeholder.MatchString(node.Value) && !strings.Contains(path, "["):
		l.fail(path, "has a ${...}, which is not expanded; leave the setting out and set %s", envName(path))
	case node.Style == 0 && strings.IndexAny(node.Value, "“”‘’„") == 0:
		l.fail(path, "is in curly quotes; use straight ones, or none")
	default:
		if err := setText(v, node.Value); err != nil {
			l.fail(path, "%v", err)
		}
	}
}

type entry struct{ key, value *yaml.Node }

// entries lists a section's keys, and then those of "<<" that it does not set.
func (l *loader) entries(node *yaml.Node, path string) []entry {
	var all []entry
	seen := map[string]bool{}
	for queue := []*yaml.Node{node}; len(queue) > 0 && l.spend(); queue = queue[1:] {
		own, merged := l.ownEntries(resolve(queue[0]), path)
		queue = append(queue, merged...)
		for _, e := range own {
			if !seen[e.key.Value] {
				seen[e.key.Value] = true
				all = append(all, e)
			}
		}
	}
	return all
}

func (l *loader) ownEntries(node *yaml.Node, path string) (own []entry, merged []*yaml.Node) {
	if node.Kind != yaml.MappingNode {
		if !isNull(node) {
			l.fail(path, `must be a section of "name: value" lines`)
		}
		return nil, nil
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content) && l.spend(); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		switch first := lines[key.Value]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			l.nodes = min(l.nodes+len(value.Content), maxNodes-1)
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case first != 0:
			l.failAt(l.place(key), fmt.Sprintf("%s is set twice; the first is on line %d", join(path, printable(key.Value)), first))
		default:
			lines[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	return own, merged
}

func (l *loader) unknown(key *yaml.Node, path string, known []string) {
	hint := "the settings here are " + strings.Join(known, ", ")
	if near := nearest(key.Value, known); near != "" {
		hint = "did you mean " + near + "?"
	}
	l.failAt(l.place(key), fmt.Sprintf("unknown setting %s; %s", join(path, printable(key.Value)), hint))
}

func (l *loader) note(node *yaml.Node, path string) string {
	l.origins[path] = l.place(node)
	return path
}

func (l *loader) place(node *yaml.Node) string { return fmt.Sprintf("%s:%d", l.file, node.Line) }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == nullTag }

package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// readAttempts allows for an edit between our look at the file and the server's.
	readAttempts = 3
	// maxNamed limits the names in a message about what is withheld.
	maxNamed = 20
)

var errNoGraph = errors.New("the server's result is not a knowledge graph in a form that memvigil knows, so it cannot be verified")

// excerpt is the part of the graph that a read returns.
type excerpt struct {
	Entities  []item `json:"entities"`
	Relations []item `json:"relations"`
}

// read returns the server's result without what is withheld.
func (m *memory) read(ctx context.Context, c *call, ask func() (*reply, error)) (*reply, error) {
	for range readAttempts {
		r, err := ask()
		if err != nil {
			return nil, err
		}
		if r.failed() {
			return r.harmless()
		}
		items, err := itemsIn(r.firstText(c.blocks()))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(items, func(i item) bool { return !m.graph.has(m.secret.key(i), i) }) {
			return m.filter(ctx, c, r, items)
		}
		if err := m.feed(ctx); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the server's results are not what %s holds; give --file the file that the server uses", m.File)
}

func itemsIn(text string) (items []item, err error) {
	var graph object
	if decode([]byte(text), &graph) != nil {
		return nil, errNoGraph
	}
	var a arguments
	for _, o := range a.objects(graph, "entities") {
		items = append(items, itemOf(entity, o))
	}
	for _, o := range a.objects(graph, "relations") {
		items = append(items, itemOf(relation, o))
	}
	if a.err != nil {
		return nil, errNoGraph
	}
	return items, nil
}

// keysOf returns an item's key, and for a relation those of its ends: it would show a planted name.
func (m *memory) keysOf(i item) []string {
	if i.Type == relation {
		return []string{m.secret.key(i), m.secret.key(named(i.From)), m.secret.key(named(i.To))}
	}
	return []string{m.secret.key(i)}
}

func (m *memory) filter(ctx context.Context, c *call, r *reply, items []item) (*reply, error) {
	readers, keys := map[string]string{}, make([][]string, len(items))
	for _, name := range c.names() {
		readers[m.secret.key(named(name))] = ""
	}
	for n, i := range items {
		keys[n] = m.keysOf(i)
		for _, key := range keys[n] {
			readers[key] = ""
		}
	}
	for _, own := range keys {
		readers[own[0]] = c.reader
	}
	withheld, err := m.verify(ctx, readers)
	if err != nil {
		return nil, err
	}
	kept, left := excerpt{[]item{}, []item{}}, 0
	for n, i := range items {
		switch {
		case slices.ContainsFunc(keys[n], func(key string) bool { return withheld[key] }):
			left++
		case i.Type == entity:
			kept.Entities = append(kept.Entities, i.shown())
		default:
			kept.Relations = append(kept.Relations, i.shown())
		}
	}
	var asked []string
	for _, name := range c.names() {
		if withheld[m.secret.key(named(name))] {
			asked = append(asked, describe(named(name)))
		}
	}
	return present(c, r, kept, left, asked), nil
}

// present makes a withheld name an error, since a structured result could only show it as absent.
func present(c *call, r *reply, kept excerpt, left int, asked []string) *reply {
	text := string(encodeIndented(kept, "  "))
	switch {
	case c.tool == "":
		contents := []object{{"uri": graphURI, "mimeType": "application/json", "text": text}}
		r.result["contents"] = json.RawMessage(encode(contents))
		return r
	case len(asked) > 0:
		return toolError(withholding(asked)+" Do not create it again. The rest of the result follows.", text)
	case left > 0:
		return r.showing(kept, text, fmt.Sprintf("memvigil left out entities or relations that may have been tampered with: %d.", left))
	}
	return r.showing(kept, text)
}

func withholding(names []string) string {
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("%d more", len(names)-maxNamed))
	}
	return "memvigil withholds " + strings.Join(names, ", ") + ", which may have been tampered with. That does not mean that it is absent. " +
		`The user can see why, and repair it, with "memvigil incidents".`
}

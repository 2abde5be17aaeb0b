package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	graphURI = "memory://knowledge-graph"
	// sourceField, in a call's _meta, lets the client application name more sources.
	sourceField = "memvigil/source"
	// maxClientName limits what is taken from the client's name, in characters.
	maxClientName = 100
)

var readingTools = []string{"read_graph", "search_nodes", "open_nodes"}

// call is a request that touches memory.
type call struct {
	message fields
	// tool is empty for a read of the graph as a resource.
	tool      string
	arguments object
	reader    string
	sources   []string
	size      int
	cancelled atomic.Bool
}

// classify returns no call and no error for a request that cannot touch memory.
// What might, in a way that is not known here, is refused.
func (o *Options) classify(message fields, clientName string) (*call, error) {
	params := message.object("params")
	c := &call{message: message, reader: fmt.Sprintf("mcp:%.*s", maxClientName, clientName)}
	switch method := message.text("method"); method {
	case "tools/call":
		if c.tool = params.text("name"); slices.Contains(o.PassTools, c.tool) && !known(c.tool) {
			return nil, nil
		}
		return c, c.readTool(params, o.Sources)
	case "resources/read":
		if params.text("uri") != graphURI {
			return c, errors.New("memvigil can verify only the resource " + graphURI)
		}
		return c, nil
	case "prompts/get", "completion/complete", "tasks/result":
		return c, fmt.Errorf("memvigil cannot verify the result of %s", method)
	}
	return nil, nil
}

func known(tool string) bool { return planners[tool] != nil || slices.Contains(readingTools, tool) }

func (c *call) readTool(params fields, sources []string) error {
	if !known(c.tool) {
		slog.Warn("a call of an unknown tool was refused; if it does not touch memory, allow it with --pass-tool")
		return fmt.Errorf("memvigil does not know the tool %q, so it can neither record nor verify it; if it does not touch memory, the user can allow it with --pass-tool", c.tool)
	}
	if params.object("task") != nil {
		return errors.New("memvigil cannot follow a call that runs as a task")
	}
	_ = decode(params["arguments"], &c.arguments) // Each tool says what it lacks.
	meta, more := params.object("_meta"), []string{}
	if one := meta.text(sourceField); one != "" {
		more = append(more, one)
	} else if meta[sourceField] != nil && json.Unmarshal(meta[sourceField], &more) != nil {
		return fmt.Errorf("%q in _meta must be a string or an array of strings", sourceField)
	}
	if c.sources = slices.Concat(sources, more); len(c.sources) == 0 {
		c.sources = []string{c.reader}
	}
	return nil
}

// names returns the entities that the call asks for by name.
func (c *call) names() []string {
	if c.tool != "open_nodes" {
		return nil
	}
	return new(arguments).texts(c.arguments, "names")
}

// blocks names the field of the result that has the text.
func (c *call) blocks() string {
	if c.tool == "" {
		return "contents"
	}
	return "content"
}

// refusal tells the model, where the protocol lets it be told.
func (c *call) refusal(err error) *reply {
	text := err.Error()
	if !strings.Contains(text, "memvigil") {
		text = "memvigil: " + text
	}
	if c.tool == "" {
		return protocolError(codeInternal, text)
	}
	return toolError(text)
}

// serve makes the call in a turn of its own. The server reads the whole file,
// changes it and writes it back, so calls that overlap would lose writes.
func (m *memory) serve(ctx context.Context, c *call, ask func() (*reply, error)) (r *reply) {
	err := m.turn(ctx, func() (err error) {
		switch err = m.usable(); {
		case err != nil:
		case c.cancelled.Load():
			err = context.Canceled
		case planners[c.tool] != nil:
			r, err = m.write(ctx, c, ask)
		default:
			r, err = m.read(ctx, c, ask)
		}
		return err
	})
	if err != nil {
		return c.refusal(err)
	}
	return r
}

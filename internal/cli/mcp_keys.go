package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/mcp"
)

// MCPKeys turns hashed keys back into names, on this machine alone.
type MCPKeys struct {
	Key  []string `arg:"" optional:"" help:"Only these keys, or those that begin so."`
	Name []string `sep:"none" placeholder:"NAME" help:"Give the key of this entity, even if it is not in the file; may be repeated."`
	MCPPlace
	Output
}

// Help implements kong.HelpProvider.
func (*MCPKeys) Help() string {
	return `It reads the memory file and the proxy's secret, and sends nothing.

Examples:

  memvigil mcp keys entity/3f1c9a
  memvigil mcp keys --name Alice`
}

// Run implements the command.
func (c *MCPKeys) Run(console *Console) error {
	_, keys, err := c.inspect(c.Name)
	if err != nil {
		return err
	}
	for _, prefix := range c.Key {
		if !slices.ContainsFunc(keys, func(k mcp.Key) bool { return strings.HasPrefix(k.Key, prefix) }) {
			return fmt.Errorf(`the file has nothing under %s; if it was deleted, try a name with --name, or "memvigil vault show --reveal"`, word(prefix))
		}
	}
	for _, k := range keys {
		if len(c.Key) > 0 && !slices.ContainsFunc(c.Key, func(prefix string) bool { return strings.HasPrefix(k.Key, prefix) }) {
			continue
		}
		if err := c.print(console.Out, k, func() string { return mcpKeyText(k) }); err != nil {
			return err
		}
	}
	return nil
}

func mcpKeyText(k mcp.Key) string {
	text := k.Key
	for _, name := range k.Names {
		text += "  " + word(name)
	}
	if !k.InFile {
		text += "  (not in the file)"
	}
	return text
}

// MCPStatus prints what the proxies of a file have in common.
type MCPStatus struct {
	MCPPlace
	Output
}

// Run implements the command.
func (c *MCPStatus) Run(console *Console) error {
	s, _, err := c.inspect(nil)
	if err != nil {
		return err
	}
	return c.print(console.Out, s, func() string {
		text := fmt.Sprintf("%s  keys=%d held=%d spool_bytes=%d unverified=%d", word(s.File), s.Keys, s.Held, s.SpoolBytes, s.Unverified)
		if s.Fault != "" {
			text += "\nThe server cannot load it: " + s.Fault + "."
		}
		return text
	})
}

func (p MCPPlace) inspect(names []string) (mcp.Status, []mcp.Key, error) {
	dir, err := p.folder()
	if err != nil {
		return mcp.Status{}, nil, err
	}
	return mcp.Inspect(dir, names)
}

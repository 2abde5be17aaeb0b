package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/mcp"
)

// MCP is the commands for the MCP memory server.
type MCP struct {
	Proxy  MCPProxy  `cmd:"" default:"withargs" help:"Run the memory server behind a proxy. \"memvigil mcp -- COMMAND\" is the same."`
	Keys   MCPKeys   `cmd:"" help:"Show which entity or relation a key is."`
	Status MCPStatus `cmd:"" help:"Show the memory file, the spool and the count of unverified reads."`
}

// MCPPlace is the flags that say which memory file is meant.
type MCPPlace struct {
	Store string `default:"mcp" help:"The store's name. Each memory file needs its own."`
	State string `placeholder:"DIR" help:"Folder that all proxies of the file share (default: memvigil/mcp/STORE in the user's configuration folder)."`
}

func (p MCPPlace) folder() (string, error) {
	if p.State != "" {
		return p.State, nil
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("give --state: %w", err)
	}
	return filepath.Join(base, "memvigil", "mcp", url.QueryEscape(p.Store)), nil
}

// MCPProxy is the proxy.
type MCPProxy struct {
	Command []string `arg:"" help:"The command that starts the memory server, after --."`

	File               string        `placeholder:"FILE" help:"The memory file (default: as the server finds it)."`
	Source             []string      `sep:"none" placeholder:"SOURCE" help:"Source of every write; may be repeated (default: mcp: and the client's name)."`
	Writer             string        `default:"agent" help:"The writer that takes the lease."`
	WhenDown           string        `enum:"continue,fail" default:"continue" help:"While the pipeline is down: continue, or fail every call."`
	SpoolKib           int32         `default:"65536" placeholder:"N" help:"Limit of the spool, in KiB (default 65536)."`
	Heartbeat          time.Duration `default:"30s" help:"Time between heartbeats."`
	SendValues         bool          `help:"Send memory text to the pipeline, for the vault."`
	CallbackListen     string        `placeholder:"HOST:PORT" and:"callback" help:"Serve the callback here, so that the file can be repaired."`
	CallbackSecretFile string        `placeholder:"FILE" and:"callback" help:"The store's callback.secret_file."`
	PassTool           []string      `placeholder:"NAME" help:"An unknown tool that does not touch memory, to pass through; may be repeated."`
	TokenFile          string        `placeholder:"FILE" env:"MEMVIGIL_TOKEN_FILE" help:"File that holds the token."`
	FeedTokenFile      string        `placeholder:"FILE" help:"File that holds a feed token, if the other is an agent's."`
	MCPPlace
	Remote
}

// Help implements kong.HelpProvider.
func (*MCPProxy) Help() string {
	return `Put it in your MCP client's configuration, in front of the server's command. It exits with the server's status.

Examples:

  memvigil mcp --file memory.jsonl -- npx -y @modelcontextprotocol/server-memory
  memvigil mcp --source app:desktop --when-down fail -- mcp-server-memory`
}

// Run implements the command.
func (c *MCPProxy) Run(ctx context.Context, console *Console) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	status, err := mcp.Run(ctx, options, console.In, console.Out, console.Err)
	if err == nil && status != 0 {
		os.Exit(status)
	}
	return err
}

func (c *MCPProxy) options() (o mcp.Options, err error) {
	if c.SpoolKib < 1 || c.Heartbeat < 100*time.Millisecond {
		return o, errors.New("--spool-kib must be at least 1, and --heartbeat at least 100ms")
	}
	o = mcp.Options{
		Command: c.Command, File: c.File, Store: c.Store, Writer: c.Writer, Sources: c.Source,
		FailClosed: c.WhenDown == "fail", SpoolBytes: int64(c.SpoolKib) << 10, SendValues: c.SendValues,
		Heartbeat: c.Heartbeat, PassTools: c.PassTool, CallbackListen: c.CallbackListen,
	}
	if o.State, err = c.folder(); err != nil {
		return o, err
	}
	if o.CallbackSecrets, err = optionalText("--callback-secret-file", c.CallbackSecretFile); err != nil {
		return o, err
	}
	o.Agent, o.Feed, err = c.clients()
	return o, err
}

// clients make one attempt at each request: the spool does the retrying.
func (c *MCPProxy) clients() (agent, feed *client.Client, err error) {
	token, err := optionalText("--token-file", c.TokenFile)
	if err != nil {
		return nil, nil, err
	}
	c.Token = cmp.Or(c.Token, token)
	if err := c.fillIn(); err != nil {
		return nil, nil, err
	}
	if agent, err = client.New(c.Server, c.Token, client.WithRetryFor(0), client.WithHTTPClient(c.http())); err != nil || c.FeedTokenFile == "" {
		return agent, agent, err
	}
	if token, err = optionalText("--feed-token-file", c.FeedTokenFile); err != nil {
		return nil, nil, err
	}
	feed, err = client.New(c.Server, token, client.WithRetryFor(0), client.WithHTTPClient(c.http()))
	return agent, feed, err
}

func optionalText(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := config.ReadText(flag, path)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s: %s is empty", flag, path)
	}
	return string(text), err
}

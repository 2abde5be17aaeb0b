package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/ingest/access"
)

// Token is the commands for stored tokens. They need the admin token.
type Token struct {
	Create TokenCreate `cmd:"" help:"Create a token, and print it once."`
	List   TokenList   `cmd:"" help:"List the stored tokens."`
	Revoke TokenRevoke `cmd:"" help:"Revoke a token at every ingest."`
}

// TokenList lists tokens.
type TokenList struct {
	All bool `help:"Also those that have expired or were revoked."`
	Remote
	Output
}

// Help implements kong.HelpProvider.
func (*TokenList) Help() string {
	return `It leaves out the admin token and the tokens of the configuration, which are files.

Example:

  memvigil token list --all`
}

// Run implements the command.
func (c *TokenList) Run(ctx context.Context, console *Console) error {
	query := url.Values{}
	if c.All {
		query.Set("all", "true")
	}
	return c.lines(ctx, console, "/v1/tokens", query, func(text []byte) (end bool, err error) {
		var line struct {
			ingest.TokenLine
			Count int    `json:"count"`
			Error string `json:"error"`
		}
		switch err := json.Unmarshal(text, &line); {
		case err != nil || line.Error != "":
			return false, fmt.Errorf("the listing was cut short: %.200s", text)
		case line.Type == ingest.LineToken:
			return false, c.printToken(console, line.TokenLine)
		case line.Type == ingest.LineEnd && line.Count == 0:
			fmt.Fprintln(console.Err, `No tokens. Make one with "memvigil token create".`)
		}
		return line.Type == ingest.LineEnd, nil
	})
}

// TokenRevoke revokes a token.
type TokenRevoke struct {
	Which string `arg:"" name:"token" help:"Its name or id, or the secret itself."`
	Note  string `help:"Why, for the record."`
	Remote
	Output
}

// Help implements kong.HelpProvider.
func (*TokenRevoke) Help() string {
	return `This ingest refuses the token at once, and every other within 10 seconds. Its open listings end.

Example:

  memvigil token revoke support-agent --note 'found in a log'`
}

// Run implements the command.
func (c *TokenRevoke) Run(ctx context.Context, console *Console) error {
	which := strings.TrimSpace(c.Which)
	if strings.HasPrefix(which, access.SecretPrefix) {
		which = access.Digest(which)
	}
	var line ingest.TokenLine
	c.note = c.Note
	if err := c.call(ctx, console, "/v1/tokens/revoke", ingest.Revocation{Token: which}, &line); err != nil {
		return err
	}
	return c.printToken(console, line)
}

func (o Output) printToken(console *Console, line ingest.TokenLine) error {
	return o.print(console.Out, line, func() string { return tokenText(&line.Token) })
}

func tokenText(t *access.Token) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%s  %-20s  %-7s  %-7s ", word(t.ID), word(t.Name), word(t.Role), word(t.State))
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(&line, " %s=%s", name, word(value))
			}
		}
	}
	deed := func(name string, d *access.Deed) {
		add(name, d.At.UTC().Format(textTime))
		add("by", d.Actor)
		add("note", d.Note)
	}
	add("writer", t.Writer)
	add("store", t.Stores...)
	add("prefix", t.Prefixes...)
	if t.Rate > 0 {
		fmt.Fprintf(&line, " rate=%d/s burst=%d", t.Rate, t.Burst)
	}
	if !t.Expires.IsZero() {
		add("expires", t.Expires.UTC().Format(textTime))
	}
	if deed("created", &t.Created); t.Revoked != nil {
		deed("revoked", t.Revoked)
	}
	return line.String()
}

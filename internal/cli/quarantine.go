package cli

import (
	"context"
	"fmt"

	"github.com/memvigil/memvigil/client"
)

// QuarantineList lists the open withholding findings.
type QuarantineList struct {
	Store  string `placeholder:"STORE" help:"Only this store."`
	Key    string `placeholder:"KEY" help:"Only this key."`
	Limit  uint32 `placeholder:"N" help:"Stop after this many."`
	Cursor string `placeholder:"CURSOR" help:"Go on after the JSON line that had this cursor."`
	Output
	Remote
}

// Help implements kong.HelpProvider.
func (*QuarantineList) Help() string {
	return `A key is withheld from agents while any of its findings is open. "memvigil accept" releases it.

Examples:

  memvigil quarantine list
  memvigil quarantine list --store mem --format json`
}

// Run implements the command.
func (c *QuarantineList) Run(ctx context.Context, console *Console) error {
	server, err := c.connect()
	if err != nil {
		return err
	}
	query := client.Query{Store: c.Store, Key: c.Key, Limit: int(c.Limit), Cursor: c.Cursor, Unprotected: warnUnprotected(console.Err)}
	query.Warn = warnOf(console.Err)
	empty := true
	for entry, err := range server.Quarantine(ctx, query) {
		if err != nil {
			return advise(err)
		}
		if err := c.printEntry(console.Out, entry); err != nil {
			return err
		}
		empty = false
	}
	if empty && c.Format != formatJSON {
		fmt.Fprintln(console.Err, "No holds to list.")
	}
	return nil
}

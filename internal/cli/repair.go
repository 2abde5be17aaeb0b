package cli

import (
	"context"

	"github.com/memvigil/memvigil/internal/incident"
)

// Subjects is the arguments that name an incident, or a key.
type Subjects struct {
	Subject string  `arg:"" name:"id|store" help:"An incident's id, or a store."`
	Key     *string `arg:"" optional:"" help:"The store's key. Put -- before one that begins with a hyphen."`
	Ordering
}

// Validate is called by kong.
func (c *Subjects) Validate() error {
	_, err := askFor("", c.Subject, c.Key)
	return err
}

func (c *Subjects) run(ctx context.Context, console *Console, op string) error {
	asked, err := askFor(op, c.Subject, c.Key)
	if err != nil {
		return err
	}
	return c.order(ctx, console, asked)
}

// Repair approves a plan.
type Repair struct {
	Subjects
	DryRun bool `help:"Change nothing, and say what would be done to each key."`
}

// Help implements kong.HelpProvider.
func (*Repair) Help() string {
	return `It approves what the incident holds now, and not keys that join it later. A missing key is brought back, so try --dry-run first. The exit status is 0 only if every key has ended well.

Examples:

  memvigil repair inc-7 --dry-run
  memvigil repair inc-7 --note OPS-1234
  memvigil repair mem user.prefs`
}

// Run implements the command.
func (c *Repair) Run(ctx context.Context, console *Console) error {
	if c.DryRun {
		return c.run(ctx, console, incident.AskPreview)
	}
	return c.run(ctx, console, incident.AskRepair)
}

// Undo takes a repair back.
type Undo struct{ Subjects }

// Help implements kong.HelpProvider.
func (*Undo) Help() string {
	return `It puts back exactly what the repair found, unless the key has been written since. What was withheld before is withheld again, until you accept or repair it.

Examples:

  memvigil undo inc-7
  memvigil undo mem user.prefs --note 'that edit was ours'`
}

// Run implements the command.
func (c *Undo) Run(ctx context.Context, console *Console) error {
	return c.run(ctx, console, incident.AskUndo)
}

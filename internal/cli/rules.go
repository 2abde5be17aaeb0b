package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/internal/ingest"
)

// Rules shows and raises the version of the rules.
type Rules struct {
	Show    RulesShow    `cmd:"" default:"withargs" help:"Show the version in force, and the newest that each detector has."`
	Upgrade RulesUpgrade `cmd:"" help:"Judge from now on by the newest rules, once every detector has them."`
}

// Help implements kong.HelpProvider.
func (*Rules) Help() string {
	return `The log says which version of the rules judges each event, so old and new builds can run side by side. Upgrade every process, and then the rules.

Examples:

  memvigil rules
  memvigil rules upgrade`
}

// RulesShow lists the versions.
type RulesShow struct {
	Output
	Remote
}

// Run implements the command.
func (c *RulesShow) Run(ctx context.Context, console *Console) error {
	var rules ingest.Rules
	if err := c.call(ctx, console, "/v1/rules", nil, &rules); err != nil {
		return err
	}
	return c.print(console.Out, rules, func() string { return rulesText(&rules) })
}

// RulesUpgrade puts the newest version in force.
type RulesUpgrade struct {
	Output
	Remote
}

// Help implements kong.HelpProvider.
func (*RulesUpgrade) Help() string {
	return `It cannot be undone: from then on, a detector that lacks that version stops. It is refused while one is running, or while no detector is.

Examples:

  memvigil rules upgrade`
}

// Run implements the command.
func (c *RulesUpgrade) Run(ctx context.Context, console *Console) error {
	var rules ingest.Rules
	if err := c.call(ctx, console, "/v1/rules", struct{}{}, &rules); err != nil {
		return err
	}
	return c.print(console.Out, rules, func() string {
		if rules.Raised {
			return fmt.Sprintf("Version %d of the rules is now in force.", rules.Version)
		}
		return fmt.Sprintf("Nothing changed: version %d of the rules is in force, and the server's newest is %d.", rules.Version, rules.Newest)
	})
}

func rulesText(rules *ingest.Rules) string {
	lines := []string{fmt.Sprintf("Version %d of the rules is in force. The server's newest is %d.", rules.Version, rules.Newest)}
	ready := rules.Newest > rules.Version
	for _, d := range rules.Detectors {
		newest, where := "unknown", "in the server"
		if d.Newest > 0 {
			newest = strconv.Itoa(d.Newest)
		}
		if d.Host != "" {
			where = "at " + word(d.Host)
		}
		lines = append(lines, fmt.Sprintf("  detector %s  newest %s  partitions %v", where, newest, d.Partitions))
		ready = ready && d.Newest >= rules.Newest
	}
	if len(rules.Detectors) == 0 {
		lines = append(lines, "No detector is running.")
	} else if ready {
		lines = append(lines, fmt.Sprintf(`Every detector has version %d: "memvigil rules upgrade" puts it in force.`, rules.Newest))
	}
	return strings.Join(lines, "\n")
}

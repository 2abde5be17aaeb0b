package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/acl"
	"github.com/memvigil/memvigil/internal/config"
)

// ACLs prints the Kafka rights of each party.
type ACLs struct {
	Parties       []string          `arg:"" optional:"" name:"party" help:"Only these: ingest, detector, reconciler, agent, feed, control, consumer, inbound:TOPIC or debezium:STORE."`
	Config        string            `short:"c" placeholder:"FILE" env:"MEMVIGIL_CONFIG" help:"YAML configuration file."`
	Brokers       *string           `placeholder:"HOST:PORT,..." help:"Kafka brokers."`
	TopicPrefix   *string           `placeholder:"PREFIX" help:"Goes before the name of each topic and group (default memvigil.)."`
	Principal     map[string]string `mapsep:"none" placeholder:"PARTY=User:NAME" help:"A party's principal (default User:memvigil-PARTY). May be repeated."`
	Create        bool              `help:"Also let the roles and connectors create the topics that they use."`
	ConsumerGroup string            `placeholder:"GROUP" help:"The group of the consumer of verdicts (default the prefix and \"consumer\")."`
	CommandConfig string            `placeholder:"FILE" help:"Properties with an administrator's login, for kafka-acls.sh."`
	Output
}

// Help implements kong.HelpProvider.
func (*ACLs) Help() string {
	return `It prints kafka-acls.sh commands, and changes nothing. Run it again when you add an inbound topic or a Debezium store, or set snapshots.trim_after.

Examples:

  memvigil acls --config memvigil.yaml --create --command-config admin.properties | sh
  memvigil acls --brokers kafka:9093 agent --principal agent=User:support-bot`
}

// Run implements the command.
func (c *ACLs) Run(console *Console) error {
	src := Settings{Place: Place{Config: c.Config}, Brokers: c.Brokers, TopicPrefix: c.TopicPrefix}.source()
	src.NoSecrets = true
	cfg, err := config.Load(src)
	if err != nil {
		return err
	}
	if len(cfg.Kafka.Brokers) == 0 && c.Format != formatJSON {
		return errors.New("the embedded log has no ACLs: give --brokers, or kafka.brokers in the configuration")
	}
	parties, err := c.choose(cfg)
	if err != nil {
		return err
	}
	// A mistake must print nothing, since a shell may be running what is printed.
	var out strings.Builder
	if c.Format != formatJSON {
		out.WriteString("set -e\n")
	}
	for _, party := range parties {
		principal, err := party.Principal(c.Principal)
		if err != nil {
			return err
		}
		if c.Format == formatJSON {
			c.writeEntries(&out, party, principal)
		} else {
			c.writeCommands(&out, party, principal, cfg.Kafka.Brokers)
		}
	}
	_, err = fmt.Fprint(console.Out, out.String())
	return err
}

func (c *ACLs) choose(cfg config.Config) ([]acl.Party, error) {
	parties, err := acl.Parties(cfg, acl.Options{Create: c.Create, ConsumerGroup: cmp.Or(c.ConsumerGroup, cfg.TopicPrefix+acl.Consumer)})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, party := range parties {
		names = append(names, party.Name)
	}
	for _, name := range append(slices.Sorted(maps.Keys(c.Principal)), c.Parties...) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no party %q; this configuration has %s", name, escape(strings.Join(names, ", ")))
		}
	}
	return slices.DeleteFunc(parties, func(p acl.Party) bool { return len(c.Parties) > 0 && !slices.Contains(c.Parties, p.Name) }), nil
}

func (c *ACLs) writeEntries(out *strings.Builder, party acl.Party, principal string) {
	for _, need := range party.Needs {
		// A builder takes every write, and these are strings.
		_ = c.print(out, fields{
			"party": party.Name, "principal": principal, "operation": need.Operation,
			"resource": need.On, "name": need.Name, "pattern": patternOf(need.Prefixed),
		}, nil)
	}
}

func (c *ACLs) writeCommands(out *strings.Builder, party acl.Party, principal string, brokers []string) {
	fmt.Fprintf(out, "\n# %s\n", escape(party.Name))
	start := "kafka-acls.sh" + aclFlags("bootstrap-server", strings.Join(brokers, ","))
	if c.CommandConfig != "" {
		start += aclFlags("command-config", c.CommandConfig)
	}
	for _, rule := range party.Rules() {
		fmt.Fprintf(out, "%s --add%s \\\n %s%s \\\n %s\n", start, aclFlags("allow-principal", principal),
			aclFlags("operation", rule.Operations...), aclFlags("resource-pattern-type", patternOf(rule.Prefixed)), aclFlags(rule.On, rule.Names...))
	}
}

func aclFlags(flag string, values ...string) (text string) {
	for _, value := range values {
		// The equals sign keeps a name that begins with a hyphen from being an option.
		text += " --" + flag + "=" + shellWord(value)
	}
	return text
}

func patternOf(prefixed bool) string {
	if prefixed {
		return "prefixed"
	}
	return "literal"
}

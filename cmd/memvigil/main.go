// Command memvigil is the operator's tool. It can also run the whole pipeline.
package main

import "github.com/memvigil/memvigil/internal/cli"

const description = `memvigil tells whether an agent's memory has been altered behind its writer's back.

Examples:

  memvigil demo
  memvigil up --config memvigil.yaml
  memvigil incidents`

type commands struct {
	cli.Globals

	Demo        cli.Demo      `cmd:"" help:"See tampering caught, on a scratch pipeline."`
	Init        cli.Init      `cmd:"" help:"Find the memory tables in a database, write the configuration, and prepare the database."`
	Up          cli.Up        `cmd:"" help:"Run ingest, detector and reconciler in one process."`
	Protect     cli.Protect   `cmd:"" help:"Give a store its lease, and start to withhold."`
	Doctor      cli.Doctor    `cmd:"" help:"Check brokers, databases and clocks, and give the fix for each fault."`
	Uninstall   cli.Uninstall `cmd:"" help:"Remove all that memvigil added to a database."`
	Check       cli.Check     `cmd:"" help:"Check a configuration, without connecting to anything."`
	Status      cli.Status    `cmd:"" help:"Show each store's coverage, the lag and the open incidents."`
	Explain     cli.Explain   `cmd:"" help:"Tell a key's story: what happened, who was served it, and what to do."`
	Tail        cli.Tail      `cmd:"" help:"Print verdicts, and wait for more."`
	Quarantine  quarantine    `cmd:"" help:"See what is withheld."`
	Incidents   cli.Incidents `cmd:"" help:"List incidents, or show one: its keys, who was served them, and what to do."`
	Repair      cli.Repair    `cmd:"" help:"Approve the repair of an incident or a key, or see what it would do."`
	Undo        cli.Undo      `cmd:"" help:"Put back exactly what a repair found."`
	Accept      cli.Accept    `cmd:"" help:"Accept what the store holds for a key or an incident, and close the findings."`
	Erase       cli.Erase     `cmd:"" help:"Erase keys for good, with what was made from them, and print a receipt."`
	Maintenance maintenance   `cmd:"" help:"Bracket a migration, so that its changes raise nothing."`
	Distrust    cli.Distrust  `cmd:"" help:"Withhold what came from a source, and all that was derived from it."`
	Trust       cli.Trust     `cmd:"" help:"Trust a source, and release what only it tainted."`
	Trace       cli.Trace     `cmd:"" help:"Show where a key came from and went, or all that a source touched."`
	Baseline    cli.Baseline  `cmd:"" help:"Record a store's present state, for audits to compare with."`
	Audit       cli.Audit     `cmd:"" help:"Judge a store against a baseline."`
	Vault       cli.Vault     `cmd:"" help:"Make the vault, change its key, or see what it holds."`
	MCP         cli.MCP       `cmd:"" name:"mcp" help:"Protect the MCP memory server, as a proxy in front of it."`
	Replay      cli.Replay    `cmd:"" help:"Judge a file or the log again in scratch state: verify it, or try other settings."`
	Export      cli.Export    `cmd:"" help:"Write a stretch of the log as JSON Lines that replay to the same findings."`
	Sinks       cli.Sinks     `cmd:"" help:"Try a sink."`
	Token       cli.Token     `cmd:"" help:"Create, list and revoke tokens."`
	ACLs        cli.ACLs      `cmd:"" name:"acls" help:"Print the least Kafka rights that each role needs."`
	Secret      cli.Secret    `cmd:"" help:"Make the key that hides hashes and names on the topics."`
	Snapshots   cli.Snapshots `cmd:"" help:"List and check the snapshots of the detectors' state."`
	Backup      cli.Backup    `cmd:"" help:"Write an embedded deployment to one file."`
	Restore     cli.Restore   `cmd:"" help:"Make a data folder from a backup."`
	Migrate     cli.Migrate   `cmd:"" help:"Move a deployment to Kafka, or to more partitions."`
	Rules       cli.Rules     `cmd:"" help:"Show the version of the rules in force, or move to the newest."`

	Completion    cli.Completion    `cmd:"" help:"Print the script that completes commands in bash, zsh or fish."`
	CompleteWords cli.CompleteWords `cmd:"" hidden:""`
	Version       cli.Version       `cmd:"" help:"Print the version."`
}

type quarantine struct {
	List cli.QuarantineList `cmd:"" default:"withargs" help:"List the open findings that withhold something."`
}

type maintenance struct {
	Begin cli.MaintenanceBegin `cmd:"" help:"Let anyone change a store, or a prefix of it, for a time."`
	End   cli.MaintenanceEnd   `cmd:"" help:"Take in the last changes, and watch the store again."`
}

func main() { cli.Main("memvigil", description, &commands{}) }

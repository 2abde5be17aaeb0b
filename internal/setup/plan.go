package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/postgres"
)

// Options are init's.
type Options struct {
	// File is the configuration. One that exists is kept, unless Force is set.
	File  string
	Force bool
	// Table, if its Table is set, is the only one to watch, and Store its name.
	Table config.Postgres
	Store string
	// Feed is stream, scan, or empty for the best that the server allows.
	Feed    string
	Repairs bool
	// SameLogin keeps a superuser's DSN, rather than make roles.
	SameLogin bool
}

// Plan is what init found and wrote, and the SQL that is left to run.
type Plan struct {
	Tables []Table
	Notes  []string
	// Written are the files that were made.
	Written []string
	SQL     []string
	Config  config.Config

	db *Database
	// newPasswords are the roles that are to get the password that the file has.
	newPasswords []string
}

// Prepare writes the configuration and the files that it names. It changes nothing in the database.
func (d *Database) Prepare(ctx context.Context, o Options) (*Plan, error) {
	p := &Plan{db: d}
	if err := d.usable(); err != nil {
		return p, err
	}
	_, err := os.Lstat(o.File)
	keep := !errors.Is(err, fs.ErrNotExist) && !o.Force
	return p, d.read(ctx, func(ctx context.Context) (err error) {
		if p.Tables, err = d.findTables(ctx, o); err != nil {
			return err
		}
		if err := p.skipUnfit(ctx); err != nil {
			return err
		}
		if nameStores(p.Tables); keep {
			err = p.keep(ctx, o)
		} else {
			err = p.compose(ctx, o)
		}
		if err == nil {
			p.SQL, err = d.needs(ctx, p.Config, p.newPasswords)
		}
		return err
	})
}

// skipUnfit leaves out what not even scans could watch.
func (p *Plan) skipUnfit(ctx context.Context) error {
	for i, t := range p.Tables {
		if t.Skipped != "" {
			continue
		}
		t.cfg.Feed = config.FeedScan
		found, err := postgres.SurveyTable(ctx, p.db.conn, "", t.cfg.WithPreset())
		if err != nil {
			return err
		} else if found.Fault != nil {
			p.Tables[i].Store, p.Tables[i].Skipped = "", found.Fault.Error()
		}
	}
	return nil
}

func (p *Plan) watched() (tables []*Table) {
	for i := range p.Tables {
		if p.Tables[i].Skipped == "" {
			tables = append(tables, &p.Tables[i])
		}
	}
	return tables
}

// keep goes by the file that is there, so that a second run only adds what the database lacks.
func (p *Plan) keep(ctx context.Context, o Options) (err error) {
	const choice = "give --force to write it anew, or name another file with --config"
	if p.Config, err = config.Load(config.Source{File: o.File, Env: os.Environ()}); err != nil {
		return fmt.Errorf("%w\n%s is left as it is; mend it, %s", err, o.File, choice)
	}
	stores := map[uint32]string{}
	for _, name := range p.db.stores(p.Config) {
		s := p.Config.Stores[name].Postgres
		oid, err := postgres.FindTable(ctx, p.db.conn, s.Table)
		if stores[oid] = name; err != nil {
			return err
		}
		p.newPasswords = append(p.newPasswords, p.db.lockedOut(ctx, s.DSN, s.RepairDSN)...)
		if o.Feed != "" && s.Streams() != (o.Feed == config.FeedStream) {
			return fmt.Errorf("%s exists, and has another feed for store %q; %s", o.File, name, choice)
		}
	}
	switch {
	case len(stores) == 0:
		return fmt.Errorf("%s exists, and has no store in this database; %s", o.File, choice)
	case o.Repairs && p.Config.Vault == nil:
		return fmt.Errorf("%s exists, and has no vault for repairs; %s", o.File, choice)
	}
	for i := range p.Tables {
		t := &p.Tables[i]
		if t.Store = stores[t.shape.OID]; t.Store != "" {
			t.Skipped = ""
		} else if t.Skipped == "" {
			t.Skipped = fmt.Sprintf("it is not in %s; add it there, or give --force to write the file anew", o.File)
		}
	}
	p.Notes = append(p.Notes, o.File+" exists, and is left as it is")
	return nil
}

func (p *Plan) compose(ctx context.Context, o Options) error {
	tables := p.watched()
	if len(tables) == 0 {
		return fmt.Errorf("database %q has no table to watch; LangGraph makes its tables in setup(), and mem0 when it is first used. "+
			"For any other table, give --table and --content", p.db.name)
	}
	feed, err := p.chooseFeed(ctx, o, tables)
	if err != nil {
		return err
	}
	if intendTwins(tables); o.Table.Table == "" {
		p.Notes = append(p.Notes, lateTables(tables)...)
	}
	if o.Repairs && p.db.pooled {
		p.Notes = append(p.Notes, "repairs do not work through a pooler: set each store's postgres.repair_dsn to a DSN that goes straight to Postgres")
	}
	for _, t := range tables {
		t.cfg.Feed = feed
	}
	return p.write(o, tables)
}

// chooseFeed returns "" for the default, the stream.
func (p *Plan) chooseFeed(ctx context.Context, o Options, tables []*Table) (string, error) {
	if o.Feed == config.FeedScan {
		return o.Feed, nil
	}
	obstacles, err := p.db.obstacles(ctx, tables)
	if err != nil || len(obstacles) == 0 {
		return "", err
	}
	for _, obstacle := range slices.Compact(obstacles) {
		p.Notes = append(p.Notes, "changes cannot be streamed, since "+obstacle)
	}
	if o.Feed == config.FeedStream {
		return "", errors.New("logical replication is not allowed here; allow it, or give --feed scan")
	}
	p.Notes = append(p.Notes, "so the feed is scans: tampering is found by the next scan, 15 minutes or more apart, or by an agent's read. "+
		"Once streaming is allowed, run init again with --force")
	return config.FeedScan, nil
}

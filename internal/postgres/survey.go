package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/config"
)

// These let the setup commands ask what the feed would, and change nothing.

// PublicationName is the name of a store's publication.
func PublicationName(store string, cfg config.Postgres) string {
	return cmp.Or(cfg.Publication, "memvigil_"+safeName(store))
}

// FeedLock is the advisory lock that the feed with that slot name holds while it runs, even if it only scans.
func FeedLock(slot string) uint64 { return lockID(slot) }

// TryReplication logs in as the stream does.
func TryReplication(ctx context.Context, dsn string) error {
	cfg, err := parseDSN(dsn)
	if err != nil {
		return err
	}
	conn, err := connectReplication(ctx, cfg, queryTimeout)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	return conn.Exec(ctx, "IDENTIFY_SYSTEM").Close()
}

// Survey is how a store's table stands, for the login that looked.
type Survey struct {
	// Missing means that there is no such table.
	Missing bool
	// Fault is why the table cannot be watched, with its fix. If it is set, the rest is not known.
	Fault error
	// Publication says what keeps a change out of the stream, and PublicationSQL mends that.
	Publication, PublicationSQL string
	// Unintended are the catalog's states that would keep the store blind.
	Unintended []string
}

// SurveyTable looks at a store's table as its feed does.
func SurveyTable(ctx context.Context, conn *pgx.Conn, store string, cfg config.Postgres) (found Survey, err error) {
	t, err := describeTable(ctx, conn, cfg)
	if needsPerson(err) {
		_, missing := errors.AsType[missingError](err)
		return Survey{Missing: missing, Fault: err}, nil
	} else if err != nil {
		return found, err
	}
	s := &session{Feed: &Feed{cfg: cfg}, watch: &watch{policies: map[uint32]policies{}}}
	for _, each := range t.watched() {
		now, err := s.lookAt(ctx, conn, each)
		if err != nil || now == nil {
			return found, cmp.Or(err, errors.New("the table has just been dropped"))
		}
		found.Unintended = append(found.Unintended, slices.DeleteFunc(now.states, cfg.Intends)...)
	}
	if !cfg.Streams() {
		return found, nil
	}
	srv, err := describeServer(ctx, conn, false)
	if err != nil {
		return found, err
	}
	p, err := describePublication(ctx, conn, srv, PublicationName(store, cfg), t)
	found.Publication, found.PublicationSQL = p.fault(t)
	return found, err
}

package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/memvigil/memvigil/schemas"
)

// session is a feed's life on one set of connections.
type session struct {
	*Feed
	conn        *pgx.Conn
	replication *pgconn.PgConn

	server      server
	table       *table
	publication publication
	slotName    string
	slot        slot
	saved       checkpoint
	recent      *recent
}

// runSession returns why capture stopped. It never returns nil.
func (f *Feed) runSession(ctx context.Context) (err error) {
	s := &session{Feed: f, recent: newRecent(f.limits.recentBytes)}
	if s.conn, err = pgx.ConnectConfig(ctx, f.connCfg); err != nil {
		return err
	}
	defer hangUp(s.conn)
	if s.server, err = describeServer(ctx, s.conn); err != nil {
		return err
	}
	if s.replication, err = connectReplication(ctx, f.connCfg); err != nil {
		return err
	}
	defer hangUp(s.replication)
	if err := s.claim(ctx); err != nil {
		return err
	}
	if err := s.inspect(ctx); err != nil {
		return s.announceFault(ctx, err)
	}
	if err := s.resume(ctx); err != nil {
		return err
	}
	return s.stream(ctx)
}

// claim makes this the slot's only user, and only then reads the checkpoint.
// A slot is not active during a scan, so that takes a lock of our own.
func (s *session) claim(ctx context.Context) (err error) {
	// Slots share one namespace across a cluster's databases.
	s.slotName = cmp.Or(s.cfg.Slot, fmt.Sprintf("memvigil_%s_%d", safeName(s.store), s.server.database))
	sum := sha256.Sum256([]byte("memvigil " + s.slotName))
	results, err := s.replication.Exec(ctx, fmt.Sprintf("SELECT pg_try_advisory_lock(%d)", binary.BigEndian.Uint64(sum[:])>>1)).ReadAll()
	if err != nil {
		return err
	}
	if string(results[0].Rows[0][0]) != "t" {
		return fmt.Errorf("%w: %s", errSlotBusy, s.slotName)
	}
	if s.slot, err = describeSlot(ctx, s.conn, s.slotName); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return setupErrorf("create the checkpoint's folder: %v", err)
	}
	s.saved, err = loadCheckpoint(s.dir)
	return err
}

func (s *session) inspect(ctx context.Context) (err error) {
	if s.table, err = describeTable(ctx, s.conn, s.cfg); err != nil {
		return err
	}
	s.table.withValues = s.keeper != nil
	s.publication, err = s.ensurePublication(ctx)
	return err
}

// announceFault tells the detector, once, that a table that was being watched
// no longer can be. A scan mends that gap when the fault is gone.
func (s *session) announceFault(ctx context.Context, fault error) error {
	if !s.started || !needsPerson(fault) || s.saved.Position == 0 {
		return fault
	}
	if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeGap, Reason: string(gapTableChanged)}); err != nil {
		return err
	}
	s.saved.progress = progress{Gap: gapTableChanged}
	return errors.Join(fault, s.saved.save(s.dir))
}

func tableIdentity(t *table, p publication) string { return t.identity() + " / " + p.identity }

// resume leaves the table enrolled, and the slot where the stream should go on.
func (s *session) resume(ctx context.Context) error {
	system, err := pglogrepl.IdentifySystem(ctx, s.replication)
	if err != nil {
		return err
	}
	now := source{
		System: fmt.Sprintf("%s %d %d", system.SystemID, system.Timeline, s.server.database),
		Config: fmt.Sprintf("%s %q %q %q %q", s.slotName, s.cfg.Key, slices.Sorted(slices.Values(s.cfg.Content)), s.cfg.Version, s.cfg.ExpiresAt) + vectorsConfig(s.cfg),
		Table:  tableIdentity(s.table, s.publication),
	}
	if gap := s.saved.gap(now, s.slot, system.XLogPos); gap != "" || s.saved.Position == 0 {
		if err := s.newEpoch(ctx, now, gap); err != nil {
			return err
		}
	}
	if !s.saved.Enrolled {
		return s.enrol(ctx)
	}
	return nil
}

// newEpoch is on disk before its slot is made, so that a crash never leaves
// a slot that no checkpoint accounts for.
func (s *session) newEpoch(ctx context.Context, now source, gap gapError) error {
	if gap != "" {
		s.log.Warn("changes may have been missed, so the table will be scanned again", "reason", string(gap))
		if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeGap, Reason: string(gap)}); err != nil {
			return err
		}
	}
	// The clock keeps epochs growing when the checkpoint has been lost.
	s.saved = checkpoint{Epoch: max(time.Now().UnixMicro(), s.saved.Epoch+1), Source: now}
	return s.saved.save(s.dir)
}

// enrol scans the table. After a crash in mid-scan it keeps the slot, so that
// no change since the first attempt is missed.
func (s *session) enrol(ctx context.Context) error {
	s.setReady(errors.New("scanning the table"))
	if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin}); err != nil {
		return err
	}
	var (
		snapshot string
		err      error
	)
	if s.saved.Position == 0 {
		if snapshot, err = s.createSlot(ctx); err != nil {
			return err
		}
	}
	rows := 0
	progress := func(batch []*schemas.Event) {
		rows += len(batch)
		s.setReady(fmt.Errorf("scanning the table: %d rows so far", rows))
	}
	if _, err := s.scan(ctx, snapshot, progress); err != nil {
		return err
	}
	if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd}); err != nil {
		return err
	}
	s.saved.Enrolled = true
	return s.saved.save(s.dir)
}

// createSlot replaces any old slot, whose changes would repeat under the new
// epoch and look like a replay. It returns the snapshot at the slot's start.
func (s *session) createSlot(ctx context.Context) (string, error) {
	name := quote(s.slotName)
	if s.slot.exists {
		if err := pglogrepl.DropReplicationSlot(ctx, s.replication, name, pglogrepl.DropReplicationSlotOptions{}); err != nil {
			return "", fmt.Errorf("drop slot %s: %w", s.slotName, err)
		}
	}
	s.log.Info("creating a replication slot, which waits for open transactions to end", "slot", s.slotName)
	created, err := pglogrepl.CreateReplicationSlot(ctx, s.replication, name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT"})
	if sqlState(err) == stateNoFreeSlot {
		return "", setupError("all replication slots are in use; drop one, or raise max_replication_slots and restart Postgres")
	}
	if err != nil {
		return "", fmt.Errorf("create slot %s: %w", s.slotName, err)
	}
	if s.saved.Position, err = pglogrepl.ParseLSN(created.ConsistentPoint); err != nil {
		return "", err
	}
	s.slot = slot{exists: true, confirmed: s.saved.Position}
	return created.SnapshotName, s.saved.save(s.dir)
}

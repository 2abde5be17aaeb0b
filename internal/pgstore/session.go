package pgstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// session is a connection, and the shape that holds while its transaction does.
type session struct {
	*shape
	store   *Store
	conn    *pgx.Conn
	writing bool
}

// connected lends a connection, and rolls back whatever use leaves open.
func (s *Store) connected(ctx context.Context, use func(*session) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return setupFailure(err)
	}
	defer conn.Release()
	se := &session{store: s, conn: conn.Conn()}
	defer se.rollBack()
	return use(se)
}

// rollBack may fail: the pool then drops the connection.
func (se *session) rollBack() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if se.conn.PgConn().TxStatus() != 'I' {
		_ = se.conn.PgConn().Exec(ctx, "ROLLBACK").Close()
	}
}

// begin opens a transaction in which the tables keep their shape, and sets the targets' key parts.
func (se *session) begin(ctx context.Context, writing bool, targets []*target) (err error) {
	const tries = 3
	se.writing = writing
	for range tries {
		se.shape = se.store.shape.Load()
		fresh := se.shape == nil
		if fresh {
			if se.shape, err = describe(ctx, se.conn, se.store.cfg); err != nil {
				return setupFailure(err)
			}
			se.store.shape.Store(se.shape)
		}
		if err = se.pin(ctx, targets); err == nil {
			return nil
		}
		se.rollBack()
		se.store.shape.CompareAndSwap(se.shape, nil)
		if stateOf(err) == stateLocked || ctx.Err() != nil || fresh && !errors.Is(err, errAltered) {
			break
		}
	}
	if stateOf(err) == stateLocked {
		return fmt.Errorf("%s, or a table that goes with it, is locked as a whole", se.main.sql)
	}
	return setupFailure(err)
}

var errAltered = errors.New("the table is being altered")

// pin locks before it takes a snapshot, in which a table rewritten meanwhile would look empty.
func (se *session) pin(ctx context.Context, targets []*target) error {
	if err := se.spell(ctx, targets); err != nil {
		return err
	}
	sql := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "LOCK " + se.main.only + " IN ACCESS SHARE MODE"}
	if se.writing {
		sql = []string{"BEGIN", "SET CONSTRAINTS ALL DEFERRED", sql[1]}
		if se.main.allows("UPDATE") == nil {
			sql[2] = "LOCK " + se.main.only + " IN ROW EXCLUSIVE MODE" // which also keeps new foreign keys out
		}
	}
	for _, r := range append(se.dependents(), se.side) {
		if r != nil && r.allows("SELECT") == nil {
			sql = append(sql, "LOCK "+r.only+" IN ACCESS SHARE MODE")
		}
	}
	if err := se.conn.PgConn().Exec(ctx, strings.Join(sql, "; ")).Close(); err != nil {
		return err
	}
	stamp, err := se.currentStamp(ctx, se.conn)
	if err == nil && stamp != se.stamp {
		return errAltered
	}
	return err
}

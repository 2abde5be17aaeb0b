package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/schemas"
)

// spill keeps the last event of each key of a large transaction. It is
// scratch: never read after a restart, and emptied before each use.
type spill struct {
	db  *pebble.DB
	dir string
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func (quietLogger) Errorf(format string, args ...any) {
	slog.Error("spilling a large transaction", "reason", fmt.Sprintf(format, args...))
}

func openSpill(dir string) (*spill, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	db, err := pebble.Open(dir, &pebble.Options{DisableWAL: true, MemTableSize: 16 << 20, Logger: quietLogger{pebble.DefaultLogger}})
	if err != nil {
		return nil, fmt.Errorf("spill a large transaction: %w", err)
	}
	return &spill{db: db, dir: dir}, nil
}

func (s *spill) put(e *schemas.Event, ordinal int64) error {
	encoded, err := schemas.Encode(e)
	if err != nil {
		return err
	}
	return s.db.Set([]byte(e.Key), append(binary.AppendVarint(nil, ordinal), encoded...), pebble.NoSync)
}

func (s *spill) remove(key string) error { return s.db.Delete([]byte(key), pebble.NoSync) }

func (s *spill) each(visit func(e *schemas.Event, ordinal int64) error) (err error) {
	rows, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.First(); rows.Valid(); rows.Next() {
		ordinal, n := binary.Varint(rows.Value())
		e, err := schemas.DecodeAs[*schemas.Event](rows.Value()[n:])
		if err != nil {
			return err
		}
		if err := visit(e, ordinal); err != nil {
			return err
		}
	}
	return nil
}

func (s *spill) close() {
	_ = s.db.Close()
	_ = os.RemoveAll(s.dir)
}

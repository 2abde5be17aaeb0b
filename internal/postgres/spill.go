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
	// sealer hides the values for a vault, under a key that is never stored.
	sealer *sealer
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func (quietLogger) Errorf(format string, args ...any) {
	slog.Error("spilling a large transaction", "reason", fmt.Sprintf(format, args...))
}

func openSpill(dir string, withValues bool) (*spill, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	db, err := pebble.Open(dir, &pebble.Options{DisableWAL: true, MemTableSize: 16 << 20, Logger: quietLogger{pebble.DefaultLogger}})
	if err != nil {
		return nil, fmt.Errorf("spill a large transaction: %w", err)
	}
	s := &spill{db: db, dir: dir}
	if withValues {
		s.sealer = newSealer()
	}
	return s, nil
}

func (s *spill) put(e *schemas.Event, ordinal int64, extra Extra) error {
	encoded, err := schemas.Encode(e)
	if err != nil {
		return err
	}
	if s.sealer != nil {
		if encoded, err = s.sealer.seal(sealed{encoded, e.Value, extra}); err != nil {
			return err
		}
	}
	return s.db.Set([]byte(e.Key), append(binary.AppendVarint(nil, ordinal), encoded...), pebble.NoSync)
}

func (s *spill) remove(key string) error { return s.db.Delete([]byte(key), pebble.NoSync) }

func (s *spill) each(visit func(e *schemas.Event, ordinal int64, extra Extra) error) (err error) {
	rows, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.First(); rows.Valid(); rows.Next() {
		ordinal, n := binary.Varint(rows.Value())
		row := sealed{Event: rows.Value()[n:]}
		if s.sealer != nil {
			if row, err = s.sealer.open(row.Event); err != nil {
				return err
			}
		}
		e, err := schemas.DecodeAs[*schemas.Event](row.Event)
		if err != nil {
			return err
		}
		e.Value = row.Value
		if err := visit(e, ordinal, row.Extra); err != nil {
			return err
		}
	}
	return nil
}

func (s *spill) close() {
	_ = s.db.Close()
	_ = os.RemoveAll(s.dir)
}

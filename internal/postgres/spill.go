package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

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

func (s *spill) each(visit func(*keyChange) error) (err error) {
	rows, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	c := new(keyChange)
	for rows.First(); rows.Valid(); rows.Next() {
		key, _, isVector := strings.Cut(string(rows.Key()), "\x00")
		if key != c.key {
			if err := visit(c); err != nil {
				return err
			}
			c = &keyChange{key: key}
		}
		read := s.readRow
		if isVector {
			read = s.readVector
		}
		if err := read(rows.Value(), c); err != nil {
			return err
		}
	}
	return visit(c)
}

func (s *spill) readRow(data []byte, into *keyChange) (err error) {
	ordinal, n := binary.Varint(data)
	row := sealed{Event: data[n:]}
	if s.sealer != nil {
		if row, err = s.sealer.open(row.Event); err != nil {
			return err
		}
	}
	if into.event, err = schemas.DecodeAs[*schemas.Event](row.Event); err == nil {
		into.event.Value, into.ordinal, into.extra = row.Value, ordinal, row.Extra
	}
	return err
}

func (s *spill) close() {
	_ = s.db.Close()
	_ = os.RemoveAll(s.dir)
}

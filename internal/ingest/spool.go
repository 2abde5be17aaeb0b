package ingest

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/internal/merkle"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

// A batch of rows is appended when it reaches either of these.
const (
	batchRows  = 4096
	batchBytes = 4 << 20
)

// spool keeps a store's listing in a temporary file, as keys and hashes, so
// that none of it is sent unless all of it is good.
type spool struct {
	store string
	// at is when the listing began to be made.
	at   time.Time
	file *os.File
	root string
	rows int
}

// patientBody may take any time in all, but may not stall.
type patientBody struct {
	body io.Reader
	conn *http.ResponseController
	wait time.Duration
}

func (b patientBody) Read(p []byte) (int, error) {
	_ = b.conn.SetReadDeadline(time.Now().Add(b.wait))
	n, err := b.body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.conn.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (s *spool) read(w http.ResponseWriter, req *http.Request, limits limits) *refusal {
	body := patientBody{req.Body, http.NewResponseController(w), limits.bodyWait}
	bad, err := s.fill(input.NewRows(body, limits.rowsBytes, s.store))
	if errors.Is(bad, os.ErrDeadlineExceeded) {
		return refuse(http.StatusRequestTimeout, fmt.Sprintf("no more of the rows arrived for %s", limits.bodyWait))
	}
	if errors.Is(bad, input.ErrTooLarge) {
		return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the rows are over the limit of %d bytes: list hashes, not values", limits.rowsBytes))
	}
	// Many clients see no reply until they have sent all, only a broken pipe.
	_, _ = io.CopyN(io.Discard, body, limits.rowsBytes)
	if err != nil {
		return unavailable(fmt.Errorf("cannot keep the rows in a temporary file: %w", err))
	}
	if bad == nil {
		return nil
	}
	refused := refuse(http.StatusBadRequest, bad.Error())
	if line, ok := errors.AsType[*input.LineError](bad); ok {
		refused.Line = line.Line
	}
	if invalid, ok := errors.AsType[*schemas.FieldError](bad); ok {
		refused.Field = invalid.Field
	}
	return refused
}

// fill tells a fault of the listing from one of ours.
func (s *spool) fill(rows *input.Rows) (bad, err error) {
	if s.file, err = os.CreateTemp("", "memvigil-rows-"); err != nil {
		return nil, err
	}
	_ = os.Remove(s.file.Name()) // Where that works, not even a kill leaves it behind.
	tree, out := merkle.New(), bufio.NewWriter(s.file)
	defer tree.Close()
	for ; ; s.rows++ {
		row, bad := rows.Next()
		if errors.Is(bad, io.EOF) {
			s.root, err = tree.Root()
			return nil, errors.Join(err, out.Flush())
		}
		if bad != nil {
			return bad, nil
		}
		tree.Add(row.Key, row.Hash)
		record, err := schemas.Encode(row)
		if err == nil {
			_, err = out.Write(append(binary.AppendUvarint(nil, uint64(len(record))), record...))
		}
		if err != nil {
			return nil, err
		}
	}
}

// send appends the listing as a scan, which has no end if anything fails.
func (s *spool) send(ctx context.Context, send func(context.Context, ...*schemas.Event) error) (postgres.Snapshot, error) {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return postgres.Snapshot{}, err
	}
	in, size := bufio.NewReader(s.file), 0
	batch := []*schemas.Event{{Type: schemas.TypeScan, Store: s.store, Phase: schemas.PhaseBegin, At: schemas.TimeOf(s.at)}}
	for range s.rows {
		row, n, err := readRow(in)
		if batch, size = append(batch, row), size+n; err == nil && (len(batch) == batchRows || size >= batchBytes) {
			err, batch, size = send(ctx, batch...), nil, 0
		}
		if err != nil {
			return postgres.Snapshot{}, err
		}
	}
	batch = append(batch, &schemas.Event{Type: schemas.TypeScan, Store: s.store, Phase: schemas.PhaseEnd})
	return postgres.Snapshot{Root: s.root, Rows: s.rows, From: s.at, To: s.at}, send(ctx, batch...)
}

func readRow(in *bufio.Reader) (*schemas.Event, int, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, 0, err
	}
	record := make([]byte, size)
	if _, err := io.ReadFull(in, record); err != nil {
		return nil, 0, err
	}
	row, err := schemas.DecodeAs[*schemas.Event](record)
	return row, len(record), err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

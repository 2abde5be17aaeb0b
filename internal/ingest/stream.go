package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/memvigil/memvigil/internal/view"
)

// stream writes a listing as JSON Lines.
type stream struct {
	role   *Role
	w      http.ResponseWriter
	conn   *http.ResponseController
	follow bool
	// room is how many more rows the limit allows.
	room      int
	lastWrite time.Time
	// warned means that the client knows that the detector is behind.
	warned bool
}

func newStream(r *Role, w http.ResponseWriter, q query) *stream {
	s := &stream{role: r, w: w, conn: http.NewResponseController(w), follow: q.follow, room: q.limit}
	if q.limit == 0 {
		s.room = math.MaxInt
	}
	return s
}

// run ends a listing that is cut short with an error line, so that it is not
// taken for a whole one. A follow has no end to miss when the role stops.
func (s *stream) run(ctx context.Context, send func() error) {
	s.w.Header().Set("Content-Type", "application/x-ndjson")
	err := s.write(nil) // The status goes out before any wait.
	if err == nil {
		err = send()
	}
	if ended, ok := errors.AsType[lapsed](context.Cause(ctx)); ok && err != nil {
		err = ended
	} else if ctx.Err() != nil && err != nil { // If it is the client that left, nobody reads on.
		if err = errStopping; s.follow {
			return
		}
	}
	if err != nil {
		line, _ := json.Marshal(struct {
			Type  string `json:"type"`
			Error string `json:"error"`
		}{"error", err.Error()})
		_ = s.write(append(line, '\n'))
	}
}

func (s *stream) copy(ctx context.Context, listing view.Listing) error {
	for {
		changed := s.role.view.Changed()
		if err := s.drain(ctx, listing); err != nil || !s.follow || s.room == 0 {
			return err
		}
		select {
		case <-changed:
		case <-time.After(s.role.limits.keepAlive - time.Since(s.lastWrite)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := errors.Join(s.warn(), s.keepAlive()); err != nil {
			return err
		}
	}
}

// drain writes all that the listing has now.
func (s *stream) drain(ctx context.Context, listing view.Listing) error {
	for more := true; more && s.room > 0; {
		var rows []view.Row
		var err error
		if rows, more, err = listing.Next(); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if rows = rows[:min(len(rows), s.room)]; len(rows) == 0 {
			continue
		}
		s.room -= len(rows)
		lines, err := marshalRows(rows)
		if err == nil {
			err = s.write(lines)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// warn tells a follower, once each time, that the detector has fallen behind.
func (s *stream) warn() error {
	warning, warned := s.role.detectorWarning(), s.warned
	if s.warned = warning != ""; warned || !s.warned {
		return nil
	}
	line, _ := json.Marshal(struct {
		Type    string `json:"type"`
		Warning string `json:"warning"`
	}{"warning", warning})
	return s.write(append(line, '\n'))
}

// keepAlive sends a blank line, but only while silence does mean no verdicts.
func (s *stream) keepAlive() error {
	if time.Since(s.lastWrite) < s.role.limits.keepAlive {
		return nil
	}
	if err := s.role.log.err(); err != nil {
		return err
	}
	return s.write([]byte{'\n'})
}

func (s *stream) write(lines []byte) error {
	s.lastWrite = time.Now()
	_ = s.conn.SetWriteDeadline(s.lastWrite.Add(s.role.limits.writeWait))
	if _, err := s.w.Write(lines); err != nil {
		return err
	}
	return s.conn.Flush()
}

// marshalRows adds each cursor, which needs no escaping, as its verdict's last field.
func marshalRows(rows []view.Row) ([]byte, error) {
	var lines []byte
	for _, row := range rows {
		object, err := json.Marshal(row.Verdict)
		if err != nil {
			return nil, err
		}
		lines = append(lines, object[:len(object)-1]...)
		lines = append(append(append(lines, `,"cursor":"`...), row.Cursor...), "\"}\n"...)
	}
	return lines, nil
}

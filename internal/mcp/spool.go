package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/schemas"
)

const (
	spoolName = "spool"
	// segmentBytes keeps a segment, which a crash may send twice, within the
	// events of a key that the detector recognises by id.
	segmentBytes  = 64 << 10
	segmentSuffix = ".jsonl"
)

// spool is a folder of numbered files of events that the pipeline has yet to get.
type spool string

// segments returns their paths, oldest first.
func (s spool) segments() (paths []string, err error) {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), segmentSuffix) {
			paths = append(paths, filepath.Join(string(s), entry.Name()))
		}
	}
	return paths, err
}

// size counts each segment but the last as full.
func (s spool) size() (int64, error) {
	paths, err := s.segments()
	if err != nil || len(paths) == 0 {
		return 0, err
	}
	info, err := os.Stat(paths[len(paths)-1])
	if err != nil {
		return 0, err
	}
	return int64(len(paths)-1)*segmentBytes + info.Size(), nil
}

// add makes events durable, without their values.
func (s spool) add(events []*schemas.Event) error {
	var text []byte
	for i, e := range events {
		bare := *e
		bare.Value = nil
		line, err := bare.MarshalJSON()
		if err != nil {
			return err
		}
		// The break comes first, to end a line that a crash has torn.
		if text = slices.Concat(text, []byte("\n"), line); len(text) >= segmentBytes || i == len(events)-1 {
			if err := s.write(text); err != nil {
				return fmt.Errorf("cannot write to the spool: %w", err)
			}
			text = nil
		}
	}
	return nil
}

func (s spool) write(text []byte) error {
	paths, err := s.segments()
	if err != nil {
		return err
	}
	number := 0
	if len(paths) > 0 {
		last := paths[len(paths)-1]
		number, _ = strconv.Atoi(strings.TrimSuffix(filepath.Base(last), segmentSuffix))
		if info, err := os.Stat(last); err != nil || info.Size() >= segmentBytes {
			number++
		}
	}
	file, err := os.OpenFile(filepath.Join(string(s), fmt.Sprintf("%012d%s", number, segmentSuffix)), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer atomicfile.SyncFolder(string(s))
	_, err = file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}

func readSegment(path string) (events []*schemas.Event, err error) {
	text, err := os.ReadFile(path)
	for line := range bytes.Lines(text) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if e, err := schemas.ParseEvent(line); err == nil {
			events = append(events, e)
		} else {
			slog.Warn("a line of the spool is torn, and is skipped", "file", path)
		}
	}
	return events, err
}

package streams

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

func TestTrim(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		topic, ctx := newTopic(t, log, 2), t.Context()
		must(t, log.Append(ctx, topic, append(texts(0, "other"), texts(1, "a", "b", "c")...)))
		for _, step := range []struct {
			before, start int64
			err           error
		}{{-1, 0, nil}, {0, 0, nil}, {4, 0, ErrOutOfRange}, {2, 2, nil}, {1, 2, nil}, {3, 3, nil}} {
			if err := log.Trim(ctx, topic, 1, step.before); !errors.Is(err, step.err) {
				t.Fatalf("trim before %d: %v", step.before, err)
			}
			if start, end, err := log.Bounds(ctx, topic, 1); start != step.start || end != 3 || err != nil {
				t.Fatalf("after a trim before %d: bounds %d to %d, %v", step.before, start, end, err)
			}
		}
		if _, err := log.Fetch(ctx, topic, 1, 2, 0); !errors.Is(err, ErrOutOfRange) {
			t.Errorf("a fetch of what was trimmed: %v", err)
		}
		must(t, log.Append(ctx, topic, texts(1, "d")))
		if got := summary(append(readAll(t, log, topic, 0, 0), readAll(t, log, topic, 1, 3)...)); got != "0:other 3:d" {
			t.Errorf("got %s", got)
		}
		wantError(t, log.Trim(ctx, topic, 2, 0), topic, "no such partition")
	})
}

func TestATrimmedTopicMayExpire(t *testing.T) {
	onBoth(t, func(t *testing.T, log Log) {
		expiring, fresh := testenv.Name(t), testenv.Name(t)
		must(t, log.Ensure(t.Context(), Topic{Name: expiring, Partitions: 1, Retention: time.Hour}))
		must(t, log.Ensure(t.Context(), Topic{Name: expiring, Partitions: 1, Trimmed: true}, Topic{Name: fresh, Partitions: 1, Trimmed: true}))
		must(t, log.Ensure(t.Context(), Topic{Name: fresh, Partitions: 1}))
	})
}

func TestTrimFreesTheEmbeddedLogsDisk(t *testing.T) {
	t.Parallel()
	const records, each = 96, 512 << 10
	dir := t.TempDir()
	log := newEmbedded(t, dir)
	topic, value := newTopic(t, log, 1), make([]byte, each)
	for range records {
		_, _ = rand.Read(value)
		must(t, log.Append(t.Context(), topic, []Record{{Value: value}}))
	}
	// The write-ahead files are few, and are used again.
	tables := func() (size int64) {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if info, err := entry.Info(); err == nil && filepath.Ext(path) != ".log" {
				size += info.Size()
			}
			return nil
		})
		return size
	}
	eventually(t, "the records are in tables", func() bool { return tables() > records*each/2 })
	must(t, log.Trim(t.Context(), topic, 0, records-1))
	eventually(t, "the disk is free", func() bool { return tables() < 2*each })

	must(t, log.Close())
	if start, end, err := newEmbedded(t, dir).Bounds(t.Context(), topic, 0); start != records-1 || end != records || err != nil {
		t.Errorf("after a restart: bounds %d to %d, %v", start, end, err)
	}
}

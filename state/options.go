package state

import (
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// cacheBytes is shared by every Store of the process, memtables included.
	cacheBytes    = 224 << 20
	memTableBytes = 8 << 20
	maxOpenFiles  = 128
)

var sharedCache = sync.OnceValue(func() *pebble.Cache { return pebble.NewCache(cacheBytes) })

func options(fs vfs.FS) *pebble.Options {
	opts := &pebble.Options{
		FS:                    fs,
		Cache:                 sharedCache(),
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		MemTableSize:          memTableBytes,
		MaxOpenFiles:          maxOpenFiles,
		L0CompactionThreshold: 2,
		Logger:                logger{},
	}
	// The levels below inherit it. Most reads are of one key.
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// One level of index spares each read a block.
	opts.Levels[0].IndexBlockSize = 1 << 20
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	return opts
}

// logger sends Pebble's messages to slog.
type logger struct{}

func (logger) Infof(format string, args ...any) {
	slog.Debug("state", "detail", fmt.Sprintf(format, args...))
}

func (logger) Errorf(format string, args ...any) {
	slog.Error("state", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble calls it when it cannot go on safely.
func (l logger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}

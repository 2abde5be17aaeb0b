// Package snapshot keeps copies of a partition's state in a folder or a bucket.
//
//	TOPIC/PARTITION/manifests/OFFSET-WRITER   a snapshot: its files, with their hashes
//	TOPIC/PARTITION/files/WRITER/SHA256       a file, shared by that writer's snapshots
//	TOPIC/PARTITION/files/WRITER/alive        written as each snapshot begins
//
// Whatever is read from there is checked before it is used.
package snapshot

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

// maxObjects limits one listing.
const maxObjects = 500_000

var errTooMany = errors.New("there are too many objects to list")

// Bucket is a flat store of objects, whose names have "/" between their parts.
type Bucket interface {
	// Put stores an object whole and durably, or not at all.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	// Get fails with fs.ErrNotExist if there is no such object.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns every object below a folder's name.
	List(ctx context.Context, folder string) ([]Object, error)
	// Delete succeeds if there is no such object.
	Delete(ctx context.Context, name string) error
}

// Object is an entry of a listing. Written is by the bucket's clock.
type Object struct {
	Name    string
	Size    int64
	Written time.Time
}

// Open returns the configured bucket. It does not reach for it yet.
func Open(cfg config.Snapshots) (Bucket, error) {
	if cfg.S3 != nil {
		return openS3(*cfg.S3)
	}
	return Folder(cfg.Dir), nil
}

// transfer bounds the time that an object may take, so that no stall lasts for ever.
func transfer(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const grace, slowestBytesPerSecond = time.Minute, 100 << 10
	return context.WithTimeout(ctx, grace+time.Duration(size/slowestBytesPerSecond)*time.Second)
}

// reader stops with its context, and counts what passes.
type reader struct {
	ctx    context.Context
	from   io.Reader
	passed func(bytes int)
}

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(p)
	if r.passed != nil {
		r.passed(n)
	}
	return n, err
}

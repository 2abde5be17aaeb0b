package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/state"
)

// transfers is how many files of one snapshot travel at once.
const transfers = 4

// Load makes a new folder hold a snapshot's state, or leaves none. Several
// goroutines call progress, with the bytes that each has just read.
func (s *Shelf) Load(ctx context.Context, snap Snapshot, dir string, progress func(bytes int)) (err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	defer func() {
		if s.condemn(snap.Name, err); err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	err = eachFile(ctx, snap.Manifest.Files, func(ctx context.Context, f *File) error {
		file, err := os.OpenFile(filepath.Join(dir, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		if err != nil {
			return err
		}
		return errors.Join(s.fetch(ctx, snap.Manifest, *f, file, progress), file.Sync(), file.Close())
	})
	if err != nil {
		return err
	}
	atomicfile.SyncFolder(dir)
	switch at, err := state.Inspect(vfs.Default, dir, snap.Manifest.Identity); {
	case errors.Is(err, state.ErrDamaged), errors.Is(err, state.ErrForeign):
		return fmt.Errorf("%w: it does not open: %s", ErrDamaged, err.Error())
	case err == nil && at != snap.Manifest.Position:
		return fmt.Errorf("%w: its state is not at the position that its manifest gives", ErrDamaged)
	default:
		return err
	}
}

// Verify reads all of a snapshot against its hashes.
func (s *Shelf) Verify(ctx context.Context, snap Snapshot) error {
	if snap.Err != nil {
		return snap.Err
	}
	err := eachFile(ctx, snap.Manifest.Files, func(ctx context.Context, f *File) error {
		return s.fetch(ctx, snap.Manifest, *f, io.Discard, nil)
	})
	s.condemn(snap.Name, err)
	return err
}

func (s *Shelf) fetch(ctx context.Context, m Manifest, f File, to io.Writer, progress func(int)) error {
	ctx, cancel := transfer(ctx, f.Size)
	defer cancel()
	body, err := s.Bucket.Get(ctx, s.object(m, f))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", ErrDamaged, f.Name)
	} else if err != nil {
		return err
	}
	defer body.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), reader{ctx, io.LimitReader(body, f.Size+1), progress})
	if err == nil && (size != f.Size || hex.EncodeToString(sum.Sum(nil)) != f.SHA256) {
		return fmt.Errorf("%w: %s fails its checksum", ErrDamaged, f.Name)
	}
	return err
}

func eachFile(ctx context.Context, files []File, do func(context.Context, *File) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i := range files {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, &files[i])
		})
	}
	return group.Wait()
}

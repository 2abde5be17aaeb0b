package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/memvigil/memvigil/state"
)

// Shelf is one partition's snapshots. It is for one goroutine at a time.
type Shelf struct {
	Bucket Bucket
	// Identity is the state that is wanted. With no Log, any log's will do.
	Identity state.Identity
	// Fits, if it is set, refuses a position that is not on the log with state.ErrForeign.
	Fits func(context.Context, state.Position) error

	// read has what was made of each manifest that has not changed since.
	read map[Object]Snapshot
}

// Snapshot is an entry of a Shelf.
type Snapshot struct {
	Name string
	// Offset is the first event that it does not include.
	Offset int64
	// Manifest is zero if it could not be read.
	Manifest Manifest
	// Err is why it cannot be used: ErrDamaged, state.ErrForeign or state.ErrNewer.
	Err error
}

// Unusable reports whether err is the fault of a snapshot, and not of the way to it.
func Unusable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, state.ErrForeign) || errors.Is(err, state.ErrNewer)
}

func (s *Shelf) path(parts ...string) string {
	return path.Join(s.Identity.Topic, strconv.Itoa(s.Identity.Partition), path.Join(parts...))
}

func (s *Shelf) object(m Manifest, f File) string { return s.path("files", m.Writer, f.SHA256) }

// List returns the snapshots, newest first. It checks that their files are
// there, each of its size, but does not read them.
func (s *Shelf) List(ctx context.Context) ([]Snapshot, error) {
	snapshots, _, err := s.survey(ctx)
	return snapshots, err
}

// survey lists files after manifests, which is the reverse of how they are written.
func (s *Shelf) survey(ctx context.Context) ([]Snapshot, map[string]Object, error) {
	ctx, cancel := transfer(ctx, maxManifestBytes)
	defer cancel()
	snapshots, err := s.manifests(ctx)
	if err != nil {
		return nil, nil, err
	}
	objects, err := s.Bucket.List(ctx, s.path("files"))
	if err != nil {
		return nil, nil, err
	}
	files := map[string]Object{}
	for _, o := range objects {
		files[o.Name] = o
	}
	for i, snap := range snapshots {
		for _, f := range snap.Manifest.Files {
			if o, ok := files[s.object(snap.Manifest, f)]; snap.Err == nil && (!ok || o.Size != f.Size) {
				snapshots[i].Err = fmt.Errorf("%w: %s is missing, or not of its size", ErrDamaged, f.Name)
			}
		}
	}
	return snapshots, files, nil
}

func (s *Shelf) manifests(ctx context.Context) (snapshots []Snapshot, err error) {
	objects, err := s.Bucket.List(ctx, s.path("manifests"))
	if err != nil {
		return nil, err
	}
	read := map[Object]Snapshot{}
	for _, o := range objects {
		snap, known := s.read[o]
		if !known {
			snap.Name = path.Base(o.Name)
			var ours bool
			if snap.Offset, ours = parseName(snap.Name); !ours || o.Name != s.path("manifests", snap.Name) {
				continue
			}
			switch snap.Manifest, snap.Err = s.manifest(ctx, snap.Name); {
			case errors.Is(snap.Err, fs.ErrNotExist): // Another owner has just retired it.
				continue
			case snap.Err != nil && !Unusable(snap.Err):
				return nil, snap.Err
			}
		}
		read[o], snapshots = snap, append(snapshots, snap)
	}
	s.read = read
	slices.SortFunc(snapshots, func(a, b Snapshot) int { return cmp.Compare(b.Name, a.Name) })
	return snapshots, nil
}

func (s *Shelf) manifest(ctx context.Context, name string) (Manifest, error) {
	body, err := s.Bucket.Get(ctx, s.path("manifests", name))
	if err != nil {
		return Manifest{}, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxManifestBytes+1))
	if err != nil {
		return Manifest{}, err
	}
	m, err := decodeManifest(name, text)
	if err != nil {
		return m, err
	}
	want := s.Identity
	want.Log = cmp.Or(want.Log, m.Identity.Log)
	if err = want.Accept(m.StateFormat, m.Identity); errors.Is(err, state.ErrForeign) {
		return m, fmt.Errorf("%w: it belongs to %s", state.ErrForeign, m.Identity)
	} else if err == nil && s.Fits != nil {
		err = s.Fits(ctx, m.Position)
	}
	return m, err
}

// condemn remembers damage that only reading a snapshot shows.
func (s *Shelf) condemn(name string, err error) {
	for o, snap := range s.read {
		if snap.Name == name && errors.Is(err, ErrDamaged) {
			snap.Err = err
			s.read[o] = snap
		}
	}
}

// Retired reports whether a snapshot has been deleted since it was listed. It then looks damaged, and is not.
func (s *Shelf) Retired(ctx context.Context, snap Snapshot) bool {
	ctx, cancel := transfer(ctx, 0)
	defer cancel()
	body, err := s.Bucket.Get(ctx, s.path("manifests", snap.Name))
	if err == nil {
		_ = body.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

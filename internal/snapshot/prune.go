package snapshot

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/memvigil/memvigil/state"
)

const (
	// quietFor is how long another writer must have written nothing before its unused files go.
	quietFor = 15 * time.Minute
	// maxAbandoned limits the earlier writers that a Saver knows for its own.
	maxAbandoned = 16
)

// objectName is what is ours to delete, below the folder of files.
var objectName = regexp.MustCompile(`^[0-9a-f]{16}/([0-9a-f]{64}|alive)(\.tmp)?$`)

// Prune deletes the snapshots that are older than the newest Keep usable ones,
// and the files that nothing needs.
// What another log or a newer release wrote is left alone.
func (s *Saver) Prune(ctx context.Context) error {
	snapshots, files, err := s.survey(ctx)
	if err != nil {
		return err
	}
	kept, used, opaque := 0, map[string]bool{}, false
	for _, snap := range snapshots {
		opaque = opaque || errors.Is(snap.Err, state.ErrNewer)
		switch retire := kept >= s.Keep && (snap.Err == nil || errors.Is(snap.Err, ErrDamaged)); {
		case retire:
			if err := s.delete(ctx, s.path("manifests", snap.Name)); err != nil {
				return err
			}
			// Another writer may be building on it, and has until the next pass to say so.
			if s.owns(snap.Manifest.Writer) {
				continue
			}
		case snap.Err == nil:
			kept++
		}
		for _, f := range snap.Manifest.Files {
			used[s.object(snap.Manifest, f)] = true
		}
	}
	for _, name := range s.garbage(files, used, opaque) {
		if err := s.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// garbage goes by the bucket's clock: the present is when this Saver last wrote.
// With opaque, there is a manifest whose files are not known.
func (s *Saver) garbage(files map[string]Object, used map[string]bool, opaque bool) (names []string) {
	var now time.Time
	active := map[string]time.Time{}
	for name, o := range files {
		writer := path.Base(path.Dir(name))
		if o.Written.After(active[writer]) {
			active[writer] = o.Written
		}
		if s.owns(writer) && o.Written.After(now) {
			now = o.Written
		}
	}
	for name := range files {
		writer, base := path.Base(path.Dir(name)), path.Base(name)
		switch {
		case used[name], !objectName.MatchString(writer + "/" + base), name != s.path("files", writer, base):
		case base == "alive" && slices.Contains(s.writers[:], writer):
		case s.owns(writer), !opaque && now.Sub(active[writer]) > quietFor:
			names = append(names, name)
		}
	}
	return names
}

func (s *Saver) owns(writer string) bool {
	return writer != "" && (slices.Contains(s.writers[:], writer) || slices.Contains(s.abandoned, writer))
}

func (s *Saver) delete(ctx context.Context, name string) error {
	ctx, cancel := transfer(ctx, 0)
	defer cancel()
	return s.Bucket.Delete(ctx, name)
}

package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/memvigil/memvigil/schemas"
)

const pageKeys = 200

var recordName = regexp.MustCompile(`^` + storesDir + `/[0-9a-f]{16}/[0-9a-f]{2}/[0-9a-f]{38}$`)

// Damage is the files that a walk could not read.
type Damage struct {
	Files int
	First error
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%v (damaged files in all: %d); remove such a file, or put it back from a backup", d.First, d.Files)
}

// Unwrap returns the first file's error.
func (d *Damage) Unwrap() error { return d.First }

// walk visits the records of a store, or of all if it is empty, with no lock.
// It goes on past damage, and returns that as a *Damage at the end.
func (v *Vault) walk(ctx context.Context, store string, visit func(name string, r *record) error) error {
	g, err := v.unlock()
	if errors.Is(err, errEmpty) {
		return nil
	} else if err != nil {
		return err
	}
	folder := storesDir
	if store != "" {
		folder = g.folderOf(store)
	}
	if _, err := os.Stat(filepath.Join(v.dir, folder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var damage Damage
	err = fs.WalkDir(os.DirFS(v.dir), folder, func(name string, _ fs.DirEntry, err error) error {
		if err := errors.Join(err, ctx.Err()); err != nil || !recordName.MatchString(name) {
			return err
		}
		r, err := v.load(g, name)
		if errors.Is(err, ErrDamaged) {
			if damage.Files++; damage.First == nil {
				damage.First = err
			}
			return nil
		} else if err != nil {
			return err
		}
		return visit(name, r)
	})
	if err == nil && damage.Files > 0 {
		return &damage
	}
	return err
}

// pages hands on what pick finds in a walk, a page at a time.
func (v *Vault) pages(ctx context.Context, store string, page func([]string) error, pick func(string, *record) (string, bool)) error {
	var found []string
	err := v.walk(ctx, store, func(name string, r *record) error {
		if item, ok := pick(name, r); ok {
			found = append(found, item)
		}
		if len(found) < pageKeys {
			return nil
		}
		full := found
		found = nil
		return page(full)
	})
	if len(found) > 0 && (err == nil || errors.Is(err, ErrDamaged)) {
		if err := page(found); err != nil {
			return err
		}
	}
	return err
}

func (v *Vault) list(ctx context.Context, store string, page func([]string) error, wanted func(*record) bool) error {
	return v.pages(ctx, store, page, func(_ string, r *record) (string, bool) { return r.Key, wanted(r) })
}

// refresh prunes the files that need it and seals them anew, and counts them.
func (v *Vault) refresh(ctx context.Context, needs func(*record) bool) (files int, err error) {
	err = v.pages(ctx, "", func(names []string) error {
		edits := make([]edit, len(names))
		for i, name := range names {
			edits[i].name = name
		}
		files += len(names)
		return v.update(ctx, edits)
	}, func(name string, r *record) (string, bool) { return name, needs(r) })
	return files, err
}

// Sweep drops the evidence and the replaced values that are past retention,
// and counts the files that it changed. It leaves the work to any other
// process that is sweeping.
func (v *Vault) Sweep(ctx context.Context) (files int, err error) {
	sweeping, err := v.lock("sweep.lock", 0)
	if errors.Is(err, errBusy) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer sweeping.Close()
	return v.refresh(ctx, func(r *record) bool {
		before := encode(r)
		r.now = schemas.TimeOf(v.now())
		r.prune(v.retention)
		return !bytes.Equal(before, encode(r))
	})
}

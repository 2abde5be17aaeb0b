package access

import (
	"path/filepath"

	"github.com/memvigil/memvigil/schemas"
)

// Name returns what a token is called in the record of actions: admin, or its
// file's name. A file that would pass for another's is given its whole path.
func (r *Keyring) Name(token string) string {
	k := r.find(token)
	switch {
	case k == nil:
		return ""
	case k.grant.role == Admin:
		return Admin
	}
	name := filepath.Base(k.file)
	if name == Admin || name == schemas.WriterReconciler {
		return filepath.Dir(k.file) + string(filepath.Separator) + name
	}
	for i := range r.keys {
		if other := &r.keys[i]; other != k && filepath.Base(other.file) == name {
			return k.file
		}
	}
	return name
}

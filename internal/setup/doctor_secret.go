package setup

import (
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/topology"
)

// secret checks the secret key, and if t has a log, that it is the one that the log was begun with.
func (r *report) secret(ctx context.Context, cfg *config.Secret, t topology.Topology) {
	key, err := seal.Load(cfg)
	if err != nil {
		r.fault("secret", err, "put the right key file back")
		return
	}
	if cfg != nil && runtime.GOOS != "windows" {
		if file, err := os.Stat(cfg.KeyFile); err == nil && file.Mode().Perm()&0o004 != 0 {
			r.add("secret", Warning, "every user can read "+cfg.KeyFile, "give it the mode 0600")
		}
	}
	if t.Log == nil {
		r.ok("secret", "%s; a start compares that with the embedded log", key)
		return
	}
	switch begun, err := key.Check(ctx, t); {
	case errors.Is(err, seal.ErrMismatch):
		r.fault("secret", err, "")
	case err != nil:
		r.unchecked(err.Error(), "secret")
	case begun:
		r.ok("secret", "%s, as the log was begun", key)
	default:
		r.ok("secret", "%s, which the log will keep once it has begun", key)
	}
}

package access

import (
	"context"
	"fmt"
	"time"
)

// Unknown is why a token that was never created is Rejected.
const Unknown = "unknown"

// Rejected is a token that is certainly no good.
type Rejected struct {
	// Why is Unknown, Expired or Revoked.
	Why string
	at  time.Time
}

func (r *Rejected) Error() string {
	switch r.Why {
	case Expired:
		return "the token expired at " + r.at.UTC().Format(time.RFC3339)
	case Revoked:
		return "the token was revoked at " + r.at.UTC().Format(time.RFC3339)
	default:
		return "this server does not know the token"
	}
}

// Login is who a request is from.
type Login struct {
	// Name is what the record of actions calls the credential.
	Name  string
	Grant Grant
	Meter *Meter
	// Recheck says why the credential no longer holds. It is nil for one that cannot end.
	Recheck func() error
}

// Login finds a stored token. The error is a *Rejected, or says why it cannot be told.
func (r *Registry) Login(ctx context.Context, secret string) (Login, error) {
	// The time that a look-up takes can tell only of digests, which are no use to a guesser.
	digest := Digest(secret)
	if r.entry(digest) == nil {
		// It may have just been made through another ingest.
		if err := r.CatchUp(ctx); err != nil {
			return Login{}, err
		}
	}
	e, recheck := r.entry(digest), func() error { return r.check(digest) }
	if e == nil {
		return Login{}, &Rejected{Why: Unknown}
	}
	if err := recheck(); err != nil {
		return Login{}, err
	}
	// The id tells it from a file of that name, and from an earlier token.
	return Login{fmt.Sprintf("%s (token %s)", e.Name, e.ID), e.grant, e.meter, recheck}, nil
}

func (r *Registry) entry(digest string) *entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.roll.byDigest[digest]
}

func (r *Registry) check(digest string) error {
	stale := r.Ready()
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch e := r.roll.byDigest[digest]; {
	case e == nil && stale == nil:
		return &Rejected{Why: Unknown}
	case e != nil && e.Revoked != nil:
		return &Rejected{Revoked, e.Revoked.At}
	case e != nil && e.stateAt(r.now()) == Expired:
		return &Rejected{Expired, e.Expires}
	default:
		return stale
	}
}

// Package access decides who a caller is, and what it may say and see.
package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

// The roles. Admin has the others, and cannot be configured.
const (
	Agent   = "agent"
	Feed    = "feed"
	Control = "control"
	Viewer  = "viewer"
	Admin   = "admin"
)

// speaks lists what each role may send. A type that no role lists is refused to all:
// rules, which would stop every detector that lacks the version, has a route that checks first.
var speaks = map[string][]schemas.Type{
	Agent: {schemas.TypeIntent, schemas.TypeAck, schemas.TypeAbort, schemas.TypeRead, schemas.TypeLease},
	Feed: {
		schemas.TypeChange, schemas.TypeTruncate, schemas.TypeHeartbeat, schemas.TypeGap, schemas.TypeScan,
		schemas.TypeRow, schemas.TypeWALAppend, schemas.TypeIndexEntry, schemas.TypeCompaction,
	},
	Control: {
		schemas.TypeStore, schemas.TypeLease, schemas.TypeDelegate, schemas.TypeTrust,
		schemas.TypeBaseline, schemas.TypeAudit, schemas.TypeResolve, schemas.TypeCatchUp, schemas.TypeTick,
	},
}

// Grant is what one credential, a token or an inbound topic, may say and see.
// The zero Grant allows nothing.
type Grant struct {
	role     string
	writer   string
	stores   []string
	prefixes []string
}

// NewGrant checks a configured grant.
func NewGrant(g config.Grant) (Grant, error) {
	switch {
	case speaks[g.Role] == nil && g.Role != Viewer:
		return Grant{}, fmt.Errorf("role must be agent, feed, control or viewer, not %.32q", g.Role)
	case g.Writer == schemas.WriterReconciler:
		return Grant{}, errors.New("writer: " + reserved)
	case g.Writer != "" && (g.Role == Feed || g.Role == Viewer):
		return Grant{}, fmt.Errorf("writer: a %s writes nothing, so it has no writer", g.Role)
	}
	grant := Grant{role: g.Role, writer: g.Writer, stores: g.Stores, prefixes: g.Prefixes}
	if slices.Contains(g.Prefixes, "") {
		grant.prefixes = nil
	}
	return grant, nil
}

// Has reports whether the credential has a role.
func (g Grant) Has(role string) bool { return g.role == role || g.role == Admin }

// Reviews reports whether the credential may read what was found and done.
func (g Grant) Reviews() bool { return g.Has(Control) || g.Has(Viewer) }

// Bound reports whether the grant is kept to some stores or prefixes.
func (g Grant) Bound() bool { return len(g.stores)+len(g.prefixes) > 0 }

// Prefixes returns the prefixes that the grant is bound to, or none if it covers all keys.
func (g Grant) Prefixes() []string { return g.prefixes }

// Stores returns the stores that the grant is bound to, or none if it covers all.
func (g Grant) Stores() []string { return g.stores }

// CoversStore reports whether a store is within the grant.
func (g Grant) CoversStore(store string) bool {
	return len(g.stores) == 0 || slices.Contains(g.stores, store)
}

// CoversKey reports whether a key, or every key with that prefix, is within the grant.
func (g Grant) CoversKey(key string) bool {
	return len(g.prefixes) == 0 ||
		slices.ContainsFunc(g.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Sees reports whether a verdict on this store and key may be shown. One with
// no key is about every key, so it is shown whatever the prefixes.
func (g Grant) Sees(store, key string) bool {
	return g.CoversStore(store) && (key == "" || g.CoversKey(key))
}

func (g Grant) maySend(t schemas.Type) bool {
	for _, role := range [...]string{Agent, Feed, Control} {
		if g.Has(role) && slices.Contains(speaks[role], t) {
			return true
		}
	}
	return false
}

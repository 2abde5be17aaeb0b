package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/memvigil/memvigil/internal/config"
)

// Keyring holds the digests of the bearer tokens that a server accepts.
type Keyring struct {
	keys []key
}

type key struct {
	file   string
	digest [sha256.Size]byte
	grant  Grant
}

// OpenKeyring reads the configured tokens and the admin token in dir, which it
// creates on the first start.
func OpenKeyring(dir string, tokens []config.Token) (*Keyring, error) {
	adminFile := filepath.Join(dir, "admin.token")
	if err := createToken(adminFile); err != nil {
		return nil, fmt.Errorf("create the admin token: %w", err)
	}
	ring := &Keyring{}
	if err := ring.add(adminFile, Grant{role: Admin}); err != nil {
		return nil, fmt.Errorf("admin token: %w (remove the file to get a new one)", err)
	}
	for i, token := range tokens {
		grant, err := NewGrant(token.Grant)
		if err == nil {
			err = ring.add(token.File, grant)
		}
		if err != nil {
			return nil, fmt.Errorf("tokens[%d]: %w", i, err)
		}
	}
	return ring, nil
}

func (r *Keyring) add(file string, grant Grant) error {
	token, err := readToken(file)
	if err != nil {
		return err
	}
	if other := r.find(token); other != nil {
		return fmt.Errorf("%s holds the same token as %s", file, other.file)
	}
	r.keys = append(r.keys, key{file, sha256.Sum256([]byte(token)), grant})
	return nil
}

// Lookup returns the grant of a bearer token.
func (r *Keyring) Lookup(token string) (Grant, bool) {
	if k := r.find(token); k != nil {
		return k.grant, true
	}
	return Grant{}, false
}

// find compares digests, and all of them, so that its time says nothing of any token.
func (r *Keyring) find(token string) *key {
	digest := sha256.Sum256([]byte(token))
	var found *key
	for i := range r.keys {
		if subtle.ConstantTimeCompare(digest[:], r.keys[i].digest[:]) == 1 {
			found = &r.keys[i]
		}
	}
	return found
}

// Holds reports whether a token in a file has this Digest.
func (r *Keyring) Holds(digest string) bool {
	return slices.ContainsFunc(r.keys, func(k key) bool { return hex.EncodeToString(k.digest[:]) == digest })
}

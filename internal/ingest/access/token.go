package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

// SecretPrefix begins each secret that NewSecret makes, so that scanners can find a leaked one.
const SecretPrefix = "mvt_"

const (
	// maxScope limits a token's stores, and its prefixes. maxScopeBytes limits all their text.
	maxScope      = 100
	maxScopeBytes = 16 << 10
	maxRate       = 10_000_000
	// burstSeconds of the rate are the default burst.
	burstSeconds = 10
)

var (
	tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// NewSecret returns a bearer token with 130 random bits.
func NewSecret() string { return SecretPrefix + rand.Text() }

// Digest is all that is stored of a secret. One that is random needs no slow hash.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Spec is what a stored token is made from.
type Spec struct {
	Name string `json:"name"`
	// SHA256 is the Digest of its secret. No listing has it.
	SHA256   string    `json:"sha256,omitempty"`
	Role     string    `json:"role"`
	Writer   string    `json:"writer,omitempty"`
	Stores   []string  `json:"stores,omitempty"`
	Prefixes []string  `json:"prefixes,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Rate is in events a second at each ingest, and zero is no limit.
	Rate  int `json:"rate,omitempty"`
	Burst int `json:"burst,omitempty"`
}

// Deed says who created or revoked a token.
type Deed struct {
	At    time.Time `json:"at"`
	Actor string    `json:"actor"`
	Note  string    `json:"note,omitempty"`
}

// The states of a stored token.
const (
	Active  = "active"
	Expired = "expired"
	Revoked = "revoked"
)

// Token is a stored token, as it is listed.
type Token struct {
	ID string `json:"id"`
	Spec
	State   string `json:"state"`
	Created Deed   `json:"created"`
	Revoked *Deed  `json:"revoked,omitempty"`
}

// Check fills in the default burst. Its error quotes nothing that could be a secret.
func (s *Spec) Check(now time.Time) error {
	if s.Burst == 0 {
		s.Burst = min(s.Rate, maxRate/burstSeconds) * burstSeconds
	}
	switch {
	case !tokenName.MatchString(s.Name) || strings.HasPrefix(s.Name, SecretPrefix):
		return errors.New(`name: must be 1 to 64 letters, digits, ".", "_" and "-", from a letter or digit, and not begin with ` + SecretPrefix)
	case !hexDigest.MatchString(s.SHA256) || s.SHA256 == Digest(""):
		return errors.New("sha256: must be the SHA-256 of the secret, in 64 lower-case hex digits")
	case !s.Expires.IsZero() && !s.Expires.After(now):
		return errors.New("expires: has passed")
	case s.Rate < 0 || s.Rate > maxRate:
		return fmt.Errorf("rate: must be from 0, for no limit, to %d", maxRate)
	case s.Burst < 0 || s.Burst > maxRate || (s.Rate == 0 && s.Burst != 0):
		return fmt.Errorf("burst: needs a rate, and must be from 1 to %d", maxRate)
	case s.Role == Agent && s.Writer == "":
		return errors.New("writer: is required of an agent, which could otherwise write as any")
	}
	if _, err := s.grant(); err != nil {
		return err
	}
	return s.checkScope()
}

// checkScope refuses an empty prefix, as from an unset variable, since it would cover every key.
func (s *Spec) checkScope() error {
	switch {
	case len(s.Stores) > maxScope || len(s.Prefixes) > maxScope:
		return fmt.Errorf("a token may have %d stores and as many prefixes at most", maxScope)
	case len(strings.Join(slices.Concat(s.Stores, s.Prefixes), "")) > maxScopeBytes:
		return fmt.Errorf("a token's stores and prefixes may have %d KiB in all", maxScopeBytes>>10)
	case slices.Contains(s.Prefixes, ""):
		return errors.New("prefixes: one is empty; for every key, give none")
	}
	// A name that no event can carry would make a token that can do nothing.
	leases := []schemas.Event{{Store: "any", Writer: s.Writer}}
	for _, store := range s.Stores {
		leases = append(leases, schemas.Event{Store: store})
	}
	for _, prefix := range s.Prefixes {
		leases = append(leases, schemas.Event{Store: "any", Prefix: prefix})
	}
	for _, lease := range leases {
		lease.Type = schemas.TypeLease
		if err := lease.Validate(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) grant() (Grant, error) {
	return NewGrant(config.Grant{Role: s.Role, Writer: s.Writer, Stores: s.Stores, Prefixes: s.Prefixes})
}

func (t *Token) stateAt(now time.Time) string {
	switch {
	case t.Revoked != nil:
		return Revoked
	case !t.Expires.IsZero() && !now.Before(t.Expires):
		return Expired
	default:
		return Active
	}
}

package schemas

import "encoding/hex"

// Hash is the SHA-256 of a value's canonical encoding. Zero means none.
type Hash [32]byte

// IsZero reports whether no hash was given.
func (h Hash) IsZero() bool { return h == Hash{} }

// String returns the 64 hex digits of h.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

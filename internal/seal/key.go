// Package seal hides content hashes, and names if asked, from whoever can read
// the topics. Only ingest and the reconciler have the key: the detector
// compares what is sealed, and never needs to open it.
package seal

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/tink-crypto/tink-go/v2/daead/subtle"

	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/schemas"
)

// format numbers all that this package derives and writes.
const format = 1

const (
	keyBytes         = 32
	fingerprintBytes = 8
	sealedRoot       = "hmac:"
)

// Key seals and opens. It is safe for concurrent use. A nil Key changes nothing.
type Key struct {
	hashes, roots []byte
	names, blobs  *subtle.AESSIV
	fingerprint   string
	hidesNames    bool
}

func newKey(secret [keyBytes]byte, names bool) *Key {
	derive := func(use string, size int) []byte {
		return must(hkdf.Key(sha256.New, secret[:], nil, "memvigil seal 1 "+use, size))
	}
	return &Key{
		hashes: derive("hashes", sha256.Size), roots: derive("roots", sha256.Size),
		names:       must(subtle.NewAESSIV(derive("names", subtle.AESSIVKeySize))),
		blobs:       must(subtle.NewAESSIV(derive("records", subtle.AESSIVKeySize))),
		fingerprint: hex.EncodeToString(derive("fingerprint", fingerprintBytes)), hidesNames: names,
	}
}

// must is for calls that fail only on a wrong size, where ours are constant.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Fingerprint tells keys apart, and gives nothing away. It is empty for no key.
func (k *Key) Fingerprint() string {
	if k == nil {
		return ""
	}
	return k.fingerprint
}

// HidesNames reports whether names are sealed as well as hashes.
func (k *Key) HidesNames() bool { return k != nil && k.hidesNames }

// String keeps the key out of whatever prints it.
func (k *Key) String() string { return k.binding().String() }

// Hash seals a plain content hash. Zero, which means absent, stays zero.
func (k *Key) Hash(plain schemas.Hash) schemas.Hash {
	if k == nil || plain.IsZero() {
		return plain
	}
	return schemas.Hash(mac(k.hashes, plain[:]))
}

// Root seals a Merkle root, and keeps what the detector asks of it: case does
// not matter, and ours differ from others'. One that is sealed already, as
// when it is copied from a verdict, stays as it is.
func (k *Key) Root(root string) string {
	if k == nil || root == "" {
		return root
	}
	kind := sealedRoot
	if strings.HasPrefix(root, provenance.OwnRoot) {
		kind = provenance.OwnRoot + sealedRoot
	}
	kind += k.fingerprint + ":"
	if strings.HasPrefix(root, kind) {
		return root
	}
	return kind + hex.EncodeToString(mac(k.roots, []byte(strings.ToLower(root))))
}

func mac(key, text []byte) []byte {
	sum := hmac.New(sha256.New, key)
	sum.Write(text)
	return sum.Sum(nil)
}

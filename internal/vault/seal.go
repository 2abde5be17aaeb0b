package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// A file is the magic, the format, a key's id and a salt, and then padded CBOR
// under AES-256-GCM. The salt gives each file a key of its own, so that there
// is no limit to how many one vault key may seal.
const (
	magic     = "MVLT"
	format    = 1
	idAt      = len(magic) + 1
	saltAt    = idAt + len(keyID{})
	bodyAt    = saltAt + 32
	padToSize = 512
)

var (
	errFormat = errors.New("has a format that this version of memvigil does not know")
	// Keys come from stores, and need not be UTF-8.
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

// unknownKey is a file under a key that the key file lacks.
type unknownKey keyID

func (id unknownKey) Error() string {
	return fmt.Sprintf("is sealed with key %s, which the key file does not hold", keyID(id))
}

func digest(secret []byte, parts ...string) []byte {
	mac := hmac.New(sha256.New, secret)
	for _, part := range parts {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return mac.Sum(nil)
}

func (k key) cipher(head []byte) cipher.AEAD {
	block, _ := aes.NewCipher(digest(k[:], "file key", string(head))) // The key's size is right.
	gcm, _ := cipher.NewGCM(block)
	return gcm
}

// seal binds plain to a file's name, and so to a store and a key.
func (k key) seal(name string, plain []byte) []byte {
	id := k.id()
	head := slices.Concat([]byte(magic), []byte{format}, id[:], make([]byte, bodyAt-saltAt))
	_, _ = rand.Read(head[saltAt:])
	gcm := k.cipher(head)
	padded := slices.Concat(plain, make([]byte, -len(plain)&(padToSize-1)))
	return gcm.Seal(head, make([]byte, gcm.NonceSize()), padded, []byte(name))
}

// unseal decodes a file, and says which key sealed it.
func unseal(keys map[keyID]key, name string, file []byte, into any) (keyID, error) {
	if len(file) < bodyAt || !bytes.HasPrefix(file, []byte(magic)) {
		return keyID{}, errors.New("is cut short, or is not the vault's")
	}
	if file[len(magic)] != format {
		return keyID{}, errFormat
	}
	id := keyID(file[idAt:])
	k, ok := keys[id]
	if !ok {
		return id, unknownKey(id)
	}
	gcm := k.cipher(file[:bodyAt])
	plain, err := gcm.Open(nil, make([]byte, gcm.NonceSize()), file[bodyAt:], []byte(name))
	if err != nil {
		return id, errors.New("was altered, or moved here")
	}
	if _, err := decoding.UnmarshalFirst(plain, into); err != nil {
		return id, errFormat
	}
	return id, nil
}

// encode cannot fail: it is given only this package's plain structs.
func encode(v any) []byte {
	plain, _ := cbor.Marshal(v)
	return plain
}

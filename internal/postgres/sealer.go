package postgres

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"

	"github.com/fxamacker/cbor/v2"
)

// sealer encrypts what one transaction spills. Its key dies with it.
type sealer struct{ aead cipher.AEAD }

// sealed is an encoded event, and what goes with it to a vault.
type sealed struct {
	Event, Value []byte
	Extra        Extra
}

func newSealer() *sealer {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // None of these fails for a key of that size.
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &sealer{aead}
}

func (s *sealer) seal(row sealed) ([]byte, error) {
	plain, err := cbor.Marshal(row)
	return s.aead.Seal(nil, nil, plain, nil), err
}

func (s *sealer) open(data []byte) (row sealed, err error) {
	plain, err := s.aead.Open(nil, nil, data, nil)
	if err != nil {
		return row, errors.New("a spilled row is damaged")
	}
	err = cbor.Unmarshal(plain, &row)
	return row, err
}

package mcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

const (
	secretName  = "secret"
	secretBytes = 32
	digestBytes = 16
)

// secret keys the hashes. Names are short and guessable, so a plain hash would
// tell anyone who can read the log whom the user knows.
type secret []byte

// content is what the ledger hashes for a key, and what the vault keeps.
type content struct {
	// Items has more than one if the file has the key more than once.
	Items []item `json:"items"`
	// Salt keeps the content's hash from confirming a guess.
	Salt string `json:"salt"`
}

func (s secret) digest(purpose string, text []byte) string {
	mac := hmac.New(sha256.New, s)
	mac.Write(append([]byte(purpose+"\x00"), text...))
	return hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}

func (s secret) key(i item) string { return i.Type + "/" + s.digest("key", i.identity()) }

func (s secret) content(key string, items []item) content {
	return content{Items: items, Salt: s.digest("salt", []byte(key))}
}

// hash is zero for a key that holds nothing.
func (s secret) hash(key string, items []item) schemas.Hash {
	if len(items) == 0 {
		return schemas.Hash{}
	}
	value := encode(s.content(key, items))
	hash, err := schemas.HashJSON(value)
	if err != nil {
		// It is past a limit of the canonical form, and must still differ from all else.
		return sha256.Sum256(value)
	}
	return hash
}

// createSecret makes the secret of a new state folder. The caller has its lock.
func createSecret(dir string) error {
	for _, name := range []string{secretName, stateName} {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	fresh := make([]byte, secretBytes)
	_, _ = rand.Read(fresh) // It never fails.
	return atomicfile.Write(filepath.Join(dir, secretName), fmt.Appendf(nil, "%x\n", fresh), 0o600)
}

func readSecret(dir string) (secret, error) {
	path := filepath.Join(dir, secretName)
	text, err := config.ReadText("the secret that keys are hashed with", path)
	if err != nil {
		return nil, fmt.Errorf("%w; restore it from a backup, or begin again under another --store", err)
	}
	s, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(s) != secretBytes {
		return nil, fmt.Errorf("%s must hold %d hex digits; restore it from a backup", path, 2*secretBytes)
	}
	return s, nil
}

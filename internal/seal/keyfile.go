package seal

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/internal/config"
)

const keyFileHead = "# memvigil's secret key. Without it, a log that was begun with it cannot be used.\n"

// Load reads the configured key, and returns nil if there is none. Its errors quote no line.
func Load(cfg *config.Secret) (*Key, error) {
	if cfg == nil {
		return nil, nil
	}
	text, err := config.ReadText("the secret key", cfg.KeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; put it back, or for a new log run "memvigil secret init"`, err)
	} else if err != nil {
		return nil, err
	}
	var key *Key
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Trim(strings.TrimSpace(line), "\ufeff\x1a"); line == "" {
			continue
		}
		raw, err := hex.DecodeString(line)
		if err != nil {
			raw, err = base64.StdEncoding.DecodeString(line)
		}
		switch {
		case err != nil || len(raw) != keyBytes:
			return nil, fmt.Errorf("%s:%d: the secret key is 32 bytes, as 64 hex digits or in base64", cfg.KeyFile, i+1)
		case key != nil:
			return nil, fmt.Errorf("%s:%d: a second key; a log has one secret key for all its life", cfg.KeyFile, i+1)
		}
		key = newKey([keyBytes]byte(raw), cfg.Names)
	}
	if key == nil {
		return nil, fmt.Errorf("%s holds no secret key", cfg.KeyFile)
	}
	return key, nil
}

// Create writes a new key file that only its owner can read. It overwrites nothing.
func Create(path string) error {
	var secret [keyBytes]byte
	_, _ = rand.Read(secret[:]) // It never fails.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left alone", path)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s%x\n", keyFileHead, secret)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("write the secret key: %w", err), os.Remove(path))
	}
	atomicfile.SyncFolder(filepath.Dir(path))
	return nil
}

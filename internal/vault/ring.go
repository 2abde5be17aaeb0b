package vault

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The entries of the folder.
const (
	headerFile = "header"
	storesDir  = "stores"
	draftsDir  = "drafts"
	probeFile  = "probe"
)

var errEmpty = errors.New("the folder is not a vault yet")

// header is sealed with the key that writes.
type header struct {
	// Secret keys the digests that name files. A rotation keeps it.
	Secret []byte `cbor:"1,keyasint"`
	// Retiring are the older keys that files may still be sealed with.
	Retiring []keyID `cbor:"2,keyasint,omitempty"`
}

// ring is the key file and the header, as they were at one moment.
type ring struct {
	header
	dir     string
	listed  []key
	keys    map[keyID]key
	writing keyID
}

func (v *Vault) readHeader() ([]byte, error) {
	file, err := os.ReadFile(filepath.Join(v.dir, headerFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	v.mu.Lock()
	seen := v.secret != nil
	v.mu.Unlock()
	if _, err := os.Stat(filepath.Join(v.dir, storesDir)); err == nil || seen {
		// Another process may have made the vault between the two looks.
		if file, err = os.ReadFile(filepath.Join(v.dir, headerFile)); err != nil {
			return nil, fmt.Errorf("the vault has lost its header; is its volume mounted? %w", err)
		}
		return file, nil
	}
	return nil, errEmpty
}

// unlock reads the keys afresh, which is how a running process notices a
// rotation. It tries twice, since one may fall between its two reads.
func (v *Vault) unlock() (*ring, error) {
	if g, err := v.readRing(); err == nil {
		return g, nil
	}
	return v.readRing()
}

func (v *Vault) readRing() (_ *ring, err error) {
	g := &ring{dir: v.dir, keys: map[keyID]key{}}
	if g.listed, err = readKeys(v.keyFile); err != nil {
		return nil, err
	}
	for _, k := range g.listed {
		g.keys[k.id()] = k
	}
	file, err := v.readHeader()
	if err != nil {
		return g, err
	}
	g.writing, err = unseal(g.keys, headerFile, file, &g.header)
	if _, wrong := errors.AsType[unknownKey](err); wrong {
		return nil, fmt.Errorf("%s is the wrong key file: the vault in %s needs key %s", v.keyFile, v.dir, g.writing)
	} else if err != nil {
		return nil, fmt.Errorf("the vault's header %s %w", filepath.Join(v.dir, headerFile), err)
	}
	for _, id := range g.Retiring {
		if _, ok := g.keys[id]; !ok {
			return nil, fmt.Errorf("%s lacks key %s, which the vault needs until its rotation is finished", v.keyFile, id)
		}
	}
	return g, v.recognise(g.Secret)
}

func (v *Vault) recognise(secret []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.secret != nil && !bytes.Equal(v.secret, secret) {
		return fmt.Errorf("%s now holds another vault; restart to use it", v.dir)
	}
	v.secret = secret
	return nil
}

// saveHeader makes k the key that writes.
func (g *ring) saveHeader(k key) error {
	g.writing = k.id()
	return publish(filepath.Join(g.dir, headerFile), k.seal(headerFile, encode(g.header)), os.Rename)
}

// folderOf and nameOf are relative to the vault's folder.
func (g *ring) folderOf(store string) string {
	return storesDir + "/" + hex.EncodeToString(digest(g.Secret, "store", store)[:8])
}

func (g *ring) nameOf(store, key string) string {
	name := hex.EncodeToString(digest(g.Secret, "key", store, key)[:20])
	return g.folderOf(store) + "/" + name[:2] + "/" + name[2:]
}

// load returns an empty record where there is no file.
func (g *ring) load(name string) (r *record, err error) {
	path := filepath.Join(g.dir, name)
	file, err := os.ReadFile(path)
	if r = new(record); errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the vault: %w", err)
	}
	if r.sealedBy, err = unseal(g.keys, name, file, r); err != nil {
		return nil, fmt.Errorf("the vault's file %s %w: it %w", path, ErrDamaged, err)
	}
	r.size = len(file)
	return r, nil
}

// load is for those who hold no lock, and so may be overtaken by a rotation.
func (v *Vault) load(g *ring, name string) (r *record, err error) {
	r, err = g.load(name)
	if _, overtaken := errors.AsType[unknownKey](err); !overtaken {
		return r, err
	}
	if g, err = v.unlock(); err != nil {
		return nil, err
	}
	return g.load(name)
}

func (v *Vault) read(store, key string) (*record, error) {
	g, err := v.unlock()
	if errors.Is(err, errEmpty) {
		return new(record), nil
	} else if err != nil {
		return nil, err
	}
	return v.load(g, g.nameOf(store, key))
}

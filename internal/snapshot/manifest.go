package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/memvigil/memvigil/state"
)

// format numbers the layout of a snapshot. In every format a manifest is a line
// of JSON that has this number, and then a line with that line's SHA-256.
const format = 1

const (
	maxManifestBytes = 16 << 20
	maxFileBytes     = 4 << 30
)

// ErrDamaged marks a snapshot that is not as it was written.
var ErrDamaged = errors.New("the snapshot is damaged")

var (
	manifestName = regexp.MustCompile(`^(\d{19})-([0-9a-f]{16})$`)
	sha256Text   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// fileName is what Pebble calls its files. It allows no path.
	fileName = regexp.MustCompile(`^(\d{1,20}\.(sst|log)|(MANIFEST|OPTIONS)-\d{1,20}|marker\.[a-z-]{1,32}\.\d{1,20}\.[A-Z0-9-]{1,32})$`)
)

// Manifest describes a snapshot. It is written last, so a snapshot that has one was whole.
type Manifest struct {
	Format      int            `json:"format"`
	StateFormat int            `json:"state_format"`
	Identity    state.Identity `json:"identity"`
	Position    state.Position `json:"position"`
	Taken       time.Time      `json:"taken"`
	Writer      string         `json:"writer"`
	Files       []File         `json:"files"`
}

// File is one file of the state's folder.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Bytes is the size of the state.
func (m Manifest) Bytes() (total int64) {
	for _, f := range m.Files {
		total += f.Size
	}
	return total
}

func (m Manifest) name() string { return fmt.Sprintf("%019d-%s", m.Position.Next, m.Writer) }

// parseName returns false for what is not the name of a manifest.
func parseName(name string) (offset int64, ok bool) {
	parts := manifestName.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	offset, err := strconv.ParseInt(parts[1], 10, 64)
	return offset, err == nil
}

func (m Manifest) encode() ([]byte, error) {
	line, err := json.Marshal(m)
	text := fmt.Appendf(nil, "%s\n%x\n", line, sha256.Sum256(line))
	if len(text) > maxManifestBytes {
		err = fmt.Errorf("the state has too many files for a snapshot: %d", len(m.Files))
	}
	return text, err
}

// decodeManifest reads the manifest that was stored under name.
func decodeManifest(name string, text []byte) (Manifest, error) {
	line, sum, _ := bytes.Cut(text, []byte("\n"))
	if string(sum) != fmt.Sprintf("%x\n", sha256.Sum256(line)) {
		return Manifest{}, fmt.Errorf("%w: its manifest fails its checksum", ErrDamaged)
	}
	var head struct{ Format int }
	if json.Unmarshal(line, &head) == nil && head.Format > format {
		return Manifest{}, fmt.Errorf("%w: the snapshot has format %d, and this version reads up to %d; upgrade memvigil",
			state.ErrNewer, head.Format, format)
	}
	var m Manifest
	if json.Unmarshal(line, &m) != nil || m.Format < 1 || len(m.Files) == 0 {
		return Manifest{}, fmt.Errorf("%w: its manifest is malformed", ErrDamaged)
	}
	if _, ok := parseName(name); !ok || m.name() != name || m.Position.Last < 0 || m.Position.Last > m.Position.Next {
		return Manifest{}, fmt.Errorf("%w: its manifest does not fit its name", ErrDamaged)
	}
	seen := map[string]bool{}
	for _, f := range m.Files {
		if !fileName.MatchString(f.Name) || seen[f.Name] || !sha256Text.MatchString(f.SHA256) || f.Size < 0 || f.Size > maxFileBytes {
			return Manifest{}, fmt.Errorf("%w: its manifest has a bad entry for %.60q", ErrDamaged, f.Name)
		}
		seen[f.Name] = true
	}
	return m, nil
}

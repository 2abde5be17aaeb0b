package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/memvigil/memvigil/schemas"
)

// cells are a row's watched columns in their text form, in the order of
// table.columns. Nil is NULL.
type cells [][]byte

// maxDigits is the longest run of digits in a number. Postgres spells 1e131071 out.
const maxDigits = 4096

// The causes that a row past a limit is reported with.
const (
	overKeyMissing = "key is empty or NULL"
	overKeyLong    = "key is over 4 KiB"
	overKeyText    = "key is not UTF-8"
	overSize       = "content is over 4 MiB"
	overDepth      = "content is nested over 1,000 levels"
	overNumber     = "content has a number of over 4,096 digits"
	overText       = "content is not UTF-8"
	overJSON       = "content cannot be hashed as JSON"
)

var keyEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

// key returns a row's key. An unusable one is replaced, and over says why.
func (t *table) key(row cells) (key, over string) {
	parts := make([]string, t.keys)
	for i, text := range row[:t.keys] {
		if parts[i] = string(text); t.keys > 1 {
			parts[i] = keyEscaper.Replace(parts[i])
		}
		if text == nil {
			over = overKeyMissing
		}
	}
	switch key = strings.Join(parts, "/"); {
	case key == "" || over != "":
		over = overKeyMissing
	case len(key) > schemas.MaxKeyBytes:
		over = overKeyLong
	case !utf8.ValidString(key):
		over = overKeyText
	default:
		return key, ""
	}
	return UnusablePrefix + rawHash(row[:t.keys]).String(), over
}

func (t *table) isContent(column int) bool { return column >= t.keys && column < t.keys+t.contents }

// event describes a whole row. The caller sets its type.
func (t *table) event(row cells) *schemas.Event {
	e := new(schemas.Event)
	content := row[t.keys : t.keys+t.contents]
	e.Hash, e.OverLimit = t.hash(content)
	var over string
	if e.Key, over = t.key(row); over != "" {
		e.OverLimit = over
	}
	if t.withValues && e.OverLimit == "" {
		e.Value = t.document(content)
	}
	if t.version >= 0 {
		if version, err := strconv.ParseInt(string(row[t.version]), 10, 64); err == nil {
			e.Version = &version
		}
	}
	if t.expiry >= 0 {
		// NULL, infinity and years past 9999 do not parse, and never expire.
		if at, err := time.Parse(time.RFC3339Nano, string(rfc3339(row[t.expiry]))); err == nil {
			e.ExpiresAt = max(schemas.TimeOf(at), 1)
		}
	}
	return e
}

func (t *table) hash(content cells) (hash schemas.Hash, over string) {
	document := t.document(content)
	if !utf8.Valid(document) {
		return rawHash(content), overText
	}
	hash, err := schemas.HashJSON(document)
	switch {
	case errors.Is(err, schemas.ErrTooDeep):
		return rawHash(content), overDepth
	case err != nil:
		return rawHash(content), overJSON
	case content.size() > schemas.MaxEventBytes:
		return hash, overSize
	case hasLongNumber(document):
		return hash, overNumber
	default:
		return hash, ""
	}
}

// document is the JSON that an agent hashes: one column's value, or an object of several.
func (t *table) document(content cells) []byte {
	out := make([]byte, 0, content.size()+32*len(content))
	columns := t.columns[t.keys:]
	if len(content) == 1 {
		return columns[0].appendJSON(out, content[0])
	}
	separator := byte('{')
	for i, text := range content {
		out = appendString(append(out, separator), []byte(columns[i].name))
		out = columns[i].appendJSON(append(out, ':'), text)
		separator = ','
	}
	return append(out, '}')
}

func hasLongNumber(document []byte) bool {
	if len(document) <= maxDigits {
		return false
	}
	digits, quoted := 0, false
	for i := 0; i < len(document) && digits <= maxDigits; i++ {
		switch b := document[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case !quoted && b >= '0' && b <= '9':
			digits++
		default:
			digits = 0
		}
	}
	return digits > maxDigits
}

// rawHash starts with a byte that no canonical encoding does, so that it is
// never the hash of a value.
func rawHash(row cells) schemas.Hash {
	sum := sha256.New()
	for _, text := range row {
		length := uint64(len(text))
		if text != nil {
			length++
		}
		sum.Write(binary.BigEndian.AppendUint64([]byte{0}, length))
		sum.Write(text)
	}
	return schemas.Hash(sum.Sum(nil))
}

func (row cells) size() (n int) {
	for _, text := range row {
		n += len(text)
	}
	return n
}

package debezium

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

var (
	keyEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

	errNoColumn = errors.New("is not in the record")
)

// table turns rows into keys and hashes, as the Postgres feed does.
type table struct {
	cfg         config.Debezium
	types       map[string]columnType
	placeholder placeholder
	withValues  bool
}

// cells are a row's content columns as JSON. Nil is a value that the record left out.
type cells [][]byte

func newTable(cfg config.Debezium, withValues bool) (*table, error) {
	t := &table{cfg: cfg, types: map[string]columnType{}, withValues: withValues,
		placeholder: newPlaceholder(cmp.Or(cfg.Placeholder, defaultPlaceholder))}
	for _, name := range slices.Sorted(maps.Keys(cfg.Types)) {
		var err error
		if t.types[name], err = parseType(cfg.Types[name]); err != nil {
			return nil, fmt.Errorf("debezium.types: %q %w", name, err)
		}
	}
	return t, nil
}

func (t *table) column(e *envelope, row map[string]any, name string) (any, columnType, error) {
	value, ok := row[name]
	kind, err := typeOf(e.row.field(name), t.types[name])
	if !ok {
		err = errNoColumn
	}
	return value, kind, inColumn(name, err)
}

func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	named := fmt.Errorf("column %q %w", name, err)
	if slices.Contains([]error{errNoColumn, errUntyped, errUnsupported, errKeyType, errMistyped}, err) {
		return setupError{named}
	}
	return named
}

// key returns a row's key. An unusable one is replaced, and over says why.
func (t *table) key(e *envelope, row map[string]any) (key, over string, err error) {
	parts, digest := make([]string, len(t.cfg.Key)), sha256.New()
	for i, name := range t.cfg.Key {
		value, kind, err := t.column(e, row, name)
		if err != nil {
			return "", "", err
		}
		if value == nil {
			return "", "", fmt.Errorf("key column %q is null: the key must be in the table's replica identity", name)
		}
		if parts[i], err = kind.keyText(value); err != nil {
			return "", "", inColumn(name, err)
		}
		digest.Write(append(binary.BigEndian.AppendUint64([]byte{0}, uint64(len(parts[i])+1)), parts[i]...))
		if len(parts) > 1 {
			parts[i] = keyEscaper.Replace(parts[i])
		}
	}
	switch key = strings.Join(parts, "/"); {
	case key == "":
		over = "key is empty or NULL"
	case len(key) > schemas.MaxKeyBytes:
		over = "key is over 4 KiB"
	default:
		return key, "", nil
	}
	return postgres.UnusablePrefix + schemas.Hash(digest.Sum(nil)).String(), over, nil
}

// content reads the new row. Only an update, or a change of key, can leave values out.
func (t *table) content(e *envelope, mayOmit bool) (cells, error) {
	row := make(cells, len(t.cfg.Content))
	for i, name := range t.cfg.Content {
		value, kind, err := t.column(e, e.after, name)
		if err != nil {
			return nil, err
		}
		if mayOmit && t.placeholder.is(value, kind) {
			continue
		}
		if mayOmit && value == nil && kind.omittedAsNull() && (e.before == nil || e.op != opUpdate) {
			return nil, fmt.Errorf("column %q is either null or a large array that was left out: %s", name, fullIdentity)
		}
		if value, err = kind.canonical(value); err == nil {
			row[i], err = encode(value)
		}
		if err != nil {
			return nil, inColumn(name, err)
		}
	}
	return row, nil
}

// encode leaves a document as it is, for the hash to find what is wrong with it.
func encode(value any) ([]byte, error) {
	if document, ok := value.(json.RawMessage); ok {
		return append([]byte{}, document...), nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return nil, errMistyped
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// describe fills in what a whole row holds.
func (t *table) describe(out *schemas.Event, e *envelope, content cells) (err error) {
	document := t.document(content)
	switch out.Hash, err = schemas.HashJSON(document); {
	case errors.Is(err, schemas.ErrTooDeep):
		out.Hash, out.OverLimit = schemas.Hash{}, "content is nested over 1,000 levels"
	case err != nil:
		return setupError{errors.New("a content column of type json or jsonb does not hold JSON")}
	case len(document) > schemas.MaxEventBytes:
		out.OverLimit = "content is over 4 MiB"
	case t.withValues && out.OverLimit == "":
		out.Value = document
	}
	if version, ok := integer(e.after[t.cfg.Version]); ok {
		out.Version = &version
	}
	expiry, ok := e.after[t.cfg.ExpiresAt]
	if _, isText := expiry.(string); expiry != nil && !isText {
		return setupError{fmt.Errorf("column %q is not a timestamptz", t.cfg.ExpiresAt)}
	} else if !ok && t.cfg.ExpiresAt != "" && !t.cfg.ExpiryOptional() {
		return inColumn(t.cfg.ExpiresAt, errNoColumn)
	}
	// NULL, infinity and years past 9999 do not parse, and never expire.
	if at, err := time.Parse(time.RFC3339Nano, text(expiry)); err == nil {
		out.ExpiresAt = max(schemas.TimeOf(at), 1)
	}
	return nil
}

// document is the JSON that an agent hashes: one column's value, or an object of several.
func (t *table) document(content cells) []byte {
	if len(content) == 1 {
		return content[0]
	}
	var out []byte
	separator := byte('{')
	for i, cell := range content {
		name, _ := encode(t.cfg.Content[i]) // A string always encodes.
		out, separator = append(append(append(append(out, separator), name...), ':'), cell...), ','
	}
	return append(out, '}')
}

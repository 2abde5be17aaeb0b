// Package wire is the contract of docs/integrations/callback.md, which the connector and
// the Go client's handler share. It must link nothing heavy.
package wire

import (
	"bytes"
	"encoding/json"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// Version numbers the contract. Adding a field does not change it.
	Version = 1
	// MaxBodyBytes limits a request, and a reply.
	MaxBodyBytes = 16 << 20
	// MaxValueBytes limits one value.
	MaxValueBytes = schemas.MaxEventBytes
	// MaxBatch limits the keys or changes of a request, and the items of a reply.
	MaxBatch = 200
)

// A handler sets ErrorsHeader to PublicErrors to say that no error of its reply quotes memory text.
const (
	ErrorsHeader = "Memvigil-Errors"
	PublicErrors = "public"
)

// The types of request.
const (
	Read    = "read"
	Write   = "write"
	Delete  = "delete"
	Scan    = "scan"
	Reindex = "reindex"
	Derive  = "derive"
)

// The outcomes of a change.
const (
	Applied  = "applied"
	Conflict = "conflict"
	Refused  = "refused"
)

// Request has the fields of every type.
type Request struct {
	Version int      `json:"version"`
	Type    string   `json:"type"`
	Store   string   `json:"store"`
	ID      string   `json:"id,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	Prefix  string   `json:"prefix,omitempty"`
	Cursor  string   `json:"cursor,omitempty"`
	Limit   int      `json:"limit,omitempty"`
	Segment string   `json:"segment,omitempty"`
	Key     string   `json:"key,omitempty"`
	Parents []Parent `json:"parents,omitzero"`
}

// Change is a conditional write or delete. A zero If, null in JSON, is "absent".
type Change struct {
	ID        string          `json:"id"`
	Key       string          `json:"key"`
	If        schemas.Hash    `json:"if"`
	IfVersion *int64          `json:"if_version,omitempty"`
	Value     json.RawMessage `json:"value,omitempty"`
	ExpiresAt schemas.Time    `json:"expires_at,omitzero"`
	Rest      []byte          `json:"rest,omitempty"`
	Exact     bool            `json:"exact,omitempty"`
}

// Parent is what a value is derived from.
type Parent struct {
	Store string          `json:"store"`
	Key   string          `json:"key"`
	Hash  schemas.Hash    `json:"hash"`
	Value json.RawMessage `json:"value"`
}

// Reply has the fields of every reply. What would remove memory has to be
// said outright (Absent, None, Done), so that an empty object never means it.
type Reply struct {
	Items   []Item          `json:"items,omitempty"`
	Results []Result        `json:"results,omitempty"`
	Cursor  string          `json:"cursor,omitempty"`
	Done    bool            `json:"done,omitempty"`
	Key     string          `json:"key,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	None    bool            `json:"none,omitempty"`
	Claim   string          `json:"claim,omitempty"`
	Source  []string        `json:"source,omitempty"`
	Error   string          `json:"error,omitempty"`
}

// Item is what a store holds under a key.
type Item struct {
	Key       string          `json:"key"`
	Absent    bool            `json:"absent,omitempty"`
	Value     json.RawMessage `json:"value,omitempty"`
	Hash      schemas.Hash    `json:"hash,omitzero"`
	Version   *int64          `json:"version,omitempty"`
	ExpiresAt schemas.Time    `json:"expires_at,omitzero"`
	Rest      []byte          `json:"rest,omitempty"`
	Segment   string          `json:"segment,omitempty"`
	Gen       *int64          `json:"gen,omitempty"`
	Offset    *int64          `json:"offset,omitempty"`
	Error     string          `json:"error,omitempty"`
}

// Result is what came of a Change.
type Result struct {
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
	Version *int64 `json:"version,omitempty"`
	Stale   bool   `json:"stale,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Marshal leaves <, > and & alone: escaped, they could make a value six times its size.
func Marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

package model

import "github.com/memvigil/memvigil/schemas"

// Meta is what an event says of its content.
type Meta struct {
	Writer   string   `cbor:"1,keyasint,omitempty"`
	Source   []string `cbor:"2,keyasint,omitempty"`
	Parents  []Ref    `cbor:"3,keyasint,omitempty"`
	Claim    Content  `cbor:"4,keyasint,omitempty"`
	Corrects bool     `cbor:"5,keyasint,omitempty"`
	// Logged is when the event was appended.
	Logged Time `cbor:"6,keyasint,omitempty"`
	// Restored means that the reconciler put the content back, and that the rest is what
	// was first said of it. Unledgered means that no intent is known to have said that.
	Restored   bool `cbor:"7,keyasint,omitempty"`
	Unledgered bool `cbor:"8,keyasint,omitempty"`
}

// Ref names a content of a key. An Unnamed one is the key's present entry.
type Ref struct {
	Store   string  `cbor:"1,keyasint,omitempty"`
	Key     string  `cbor:"2,keyasint,omitempty"`
	Content Content `cbor:"3,keyasint,omitempty"`
}

// MetaOf returns what e says.
func MetaOf(e *schemas.Event) Meta {
	m := Meta{Writer: e.Writer, Source: e.Source, Claim: ContentOf(e.Claim), Corrects: e.Corrects, Logged: e.Stamp.Appended}
	for _, p := range e.DerivedFrom {
		m.Parents = append(m.Parents, Ref{p.Store, p.Key, ContentOf(p.Hash)})
	}
	return m
}

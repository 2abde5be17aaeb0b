package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
)

// The kinds of item. The first two are the server's own words.
const (
	entity   = "entity"
	relation = "relation"
	// unreadable is a line that stops the server from loading the file.
	unreadable = "unreadable"
)

// item is a line of the memory file, cut down to the fields that the server
// keeps. They hold any JSON, since the server checks nothing that it loads.
type item struct {
	Type         string `json:"type,omitempty"`
	Name         any    `json:"name,omitempty"`
	EntityType   any    `json:"entityType,omitempty"`
	Observations any    `json:"observations,omitempty"`
	From         any    `json:"from,omitempty"`
	To           any    `json:"to,omitempty"`
	RelationType any    `json:"relationType,omitempty"`
	Text         string `json:"text,omitempty"`
}

// object is decoded JSON. Unlike a struct it tells "name" from "Name", as the server does.
type object = map[string]any

func itemOf(kind string, o object) item {
	if kind == entity {
		return item{Type: kind, Name: o["name"], EntityType: o["entityType"], Observations: o["observations"]}
	}
	return item{Type: kind, From: o["from"], To: o["to"], RelationType: o["relationType"]}
}

func named(name any) item { return item{Type: entity, Name: name} }

// identity is what makes two items the same memory.
func (i item) identity() []byte {
	return encode([]any{i.Type, i.Name, i.From, i.To, i.RelationType})
}

// shown is the item as a tool's result has it.
func (i item) shown() item {
	i.Type = ""
	return i
}

func (i item) line() []byte {
	if i.Type == unreadable {
		return []byte(i.Text)
	}
	return encode(i)
}

// encode is for values that came from JSON, and so have a JSON form.
func encode(value any) []byte { return encodeIndented(value, "") }

func encodeIndented(value any, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

var errNotJSON = errors.New("it is not JSON")

// decode keeps long numbers whole, and its error quotes nothing.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); !json.Valid(text) || decoder.Decode(into) != nil {
		return errNotJSON
	}
	return nil
}

package mcp

import (
	"encoding/json"
	"errors"
	"regexp"
)

// JSON-RPC error codes.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeInternal       = -32603
)

// fields is a JSON object whose values are kept as they came.
type fields map[string]json.RawMessage

func (f fields) text(name string) (text string) {
	_ = json.Unmarshal(f[name], &text) // What is not a string is none.
	return text
}

func (f fields) object(name string) (inner fields) {
	_ = json.Unmarshal(f[name], &inner) // What is not an object has no fields.
	return inner
}

// reply is a response without its id. It has a result or a failure.
type reply struct {
	result  fields
	failure *failure
}

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func replyIn(message fields) *reply {
	r := &reply{result: message.object("result")}
	if r.result == nil {
		r.failure = &failure{Code: codeInternal}
		_ = json.Unmarshal(message["error"], r.failure)
	}
	return r
}

func protocolError(code int, message string) *reply {
	return &reply{failure: &failure{code, message}}
}

func toolError(texts ...string) *reply {
	return &reply{result: fields{"content": textBlocks(texts), "isError": []byte("true")}}
}

func textBlocks(texts []string) json.RawMessage {
	var blocks []object
	for _, text := range texts {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	return encode(blocks)
}

func (r *reply) failed() bool { return r.failure != nil || string(r.result["isError"]) == "true" }

func (r *reply) firstText(field string) string {
	var blocks []fields
	if json.Unmarshal(r.result[field], &blocks) != nil || len(blocks) == 0 {
		return ""
	}
	return blocks[0].text("text")
}

// showing replaces all of a tool's content, so that nothing unverified is left in it.
func (r *reply) showing(structured any, texts ...string) *reply {
	if r.result["content"] = textBlocks(texts); r.result["structuredContent"] != nil {
		r.result["structuredContent"] = encode(structured)
	}
	return r
}

// quotesNoMemory matches errors about the call or the file system. Others, such
// as those of JSON.parse, quote the file.
var quotesNoMemory = regexp.MustCompile(`^(MCP error -\d+: )*(Input validation error|Invalid arguments|Method not found|Tool \w+ not found|Entity with name |E[A-Z]{2,}: )`)

var errHidden = errors.New(`the memory server failed, and its message is left out because it may quote memory. ` +
	`An entry of the file may have the wrong form: see "memvigil incidents"`)

// harmless passes the server's failure on only if it cannot hold memory.
func (r *reply) harmless() (*reply, error) {
	if r.failure != nil && quotesNoMemory.MatchString(r.failure.Message) {
		return r, nil
	}
	if text := r.firstText("content"); quotesNoMemory.MatchString(text) {
		return toolError(text), nil
	}
	return nil, errHidden
}

func (r *reply) to(id json.RawMessage) []byte {
	if r.failure != nil {
		return encode(object{"jsonrpc": "2.0", "id": id, "error": r.failure})
	}
	return encode(object{"jsonrpc": "2.0", "id": id, "result": r.result})
}

package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	jsonType  = "application/json"
	linesType = "application/x-ndjson"
	// Of a long stream, the first lines and the last are checked.
	maxLines = 200
	// A longer line is not checked, so that tests of load and memory stay true.
	maxLineBytes = 256 << 10
)

// plainHeaders are HTTP's own, which the document leaves out.
var plainHeaders = []string{"Allow", "Cache-Control", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "X-Content-Type-Options"}

// exchange checks a reply as it is written. A JSON reply is one line.
type exchange struct {
	http.ResponseWriter
	doc *openapi3.T
	// operation is nil if the document has none for the request.
	operation *openapi3.Operation
	report    func(error)

	status int
	// schema is nil unless the body is JSON or JSON Lines.
	schema     *openapi3.Schema
	line, last []byte
	lines      int
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Flush is here for wrappers that look for it without unwrapping.
func (x *exchange) Flush() { _ = x.FlushError() }

func (x *exchange) FlushError() error { return http.NewResponseController(x.ResponseWriter).Flush() }

func (x *exchange) WriteHeader(status int) {
	if x.status == 0 {
		x.status = status
		x.report(x.checkHead())
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(text []byte) (int, error) {
	if x.status == 0 {
		x.WriteHeader(http.StatusOK)
	}
	if x.schema != nil {
		for part := range bytes.Lines(text) {
			x.line = append(x.line, part[:min(len(part), maxLineBytes-len(x.line))]...)
			if part[len(part)-1] == '\n' {
				x.endLine()
			}
		}
	}
	return x.ResponseWriter.Write(text)
}

func (x *exchange) endLine() {
	if len(x.line) < maxLineBytes && len(bytes.TrimSpace(x.line)) > 0 {
		if x.lines++; x.lines <= maxLines {
			x.report(checkJSON(x.schema, x.line))
		} else {
			x.last = append(x.last[:0], x.line...)
		}
	}
	x.line = x.line[:0]
}

func (x *exchange) finish() {
	if x.endLine(); x.last != nil {
		x.report(checkJSON(x.schema, x.last))
	}
}

func (x *exchange) checkHead() error {
	if x.operation == nil {
		if x.status != http.StatusNotFound && x.status != http.StatusMethodNotAllowed {
			return fmt.Errorf("there is no such operation, and the status is %d", x.status)
		}
		x.schema = x.doc.Components.Schemas["Error"].Value
		return nil
	}
	response := x.operation.Responses.Value(strconv.Itoa(x.status))
	if response == nil {
		return fmt.Errorf("the status %d is not documented", x.status)
	}
	name, _, _ := mime.ParseMediaType(x.Header().Get("Content-Type"))
	media := response.Value.Content[name]
	if media == nil {
		return fmt.Errorf("the content type %q is not documented for %d", name, x.status)
	}
	if name == jsonType || name == linesType {
		x.schema = media.Schema.Value
	}
	return checkHeaders(response.Value.Headers, x.Header())
}

func checkHeaders(documented openapi3.Headers, header http.Header) (err error) {
	known := slices.Clone(plainHeaders)
	for name, h := range documented {
		known = append(known, http.CanonicalHeaderKey(name))
		if h.Value.Required && header.Get(name) == "" {
			err = errors.Join(err, fmt.Errorf("the header %s is missing", name))
		}
		for _, value := range header.Values(name) {
			err = errors.Join(err, checkText(name, h.Value.Schema.Value, value))
		}
	}
	for name := range header {
		if !slices.Contains(known, name) {
			err = errors.Join(err, fmt.Errorf("the header %s is not documented", name))
		}
	}
	return err
}

func checkJSON(schema *openapi3.Schema, text []byte) error {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	return checkValue(schema, value)
}

func checkValue(schema *openapi3.Schema, value any) error {
	err := schema.VisitJSON(value, openapi3.SetSchemaErrorMessageCustomizer(func(e *openapi3.SchemaError) string {
		if e.Origin != nil {
			return e.Origin.Error()
		}
		return fmt.Sprint(e.JSONPointer(), " ", e.Reason)
	}))
	if err != nil {
		text, _ := json.Marshal(value)
		return fmt.Errorf("%.300s, in %s", err.Error(), text)
	}
	return nil
}

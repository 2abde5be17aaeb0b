package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// keptBytes of a request's body are checked.
const keptBytes = 8 << 10

type keptBody struct {
	io.ReadCloser
	start []byte
}

func (b *keptBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.start = append(b.start, into[:min(n, keptBytes-len(b.start))]...)
	return n, err
}

// checkRequest is for one that the server accepted, and that the document must therefore allow.
func checkRequest(operation *openapi3.Operation, req *http.Request, body *keptBody) (err error) {
	query := req.URL.Query()
	for _, p := range operation.Parameters {
		if p.Value.In == openapi3.ParameterInQuery && p.Value.Required && query.Get(p.Value.Name) == "" {
			err = errors.Join(err, fmt.Errorf("it was accepted without the required %s", p.Value.Name))
		}
	}
	for name, values := range query {
		p := operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name)
		if p == nil {
			return fmt.Errorf("the parameter %s is not documented", name)
		}
		for _, value := range values {
			if value != "" { // That is the same as leaving it out.
				err = errors.Join(err, checkText(name, p.Schema.Value, value))
			}
		}
	}
	return errors.Join(err, checkBody(operation.RequestBody, body.start))
}

// checkText checks a parameter or a header.
func checkText(name string, schema *openapi3.Schema, text string) (err error) {
	var value any = text
	switch {
	case schema.Type.Is(openapi3.TypeArray):
		for item := range strings.SplitSeq(text, ",") {
			err = errors.Join(err, checkText(name, schema.Items.Value, strings.TrimSpace(item)))
		}
		return err
	case schema.Type.Is(openapi3.TypeInteger):
		value, err = strconv.ParseFloat(text, 64)
	case schema.Type.Is(openapi3.TypeBoolean):
		value, err = strconv.ParseBool(text)
	}
	if err == nil {
		err = checkValue(schema, value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// checkBody goes by content, as the server does. It stops at what is cut short, gzipped or UTF-16.
func checkBody(documented *openapi3.RequestBodyRef, text []byte) error {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value any
		if readable := decoder.Decode(&value) == nil; !readable {
			return nil
		}
		if documented == nil {
			return errors.New("it has a body, and none is documented")
		}
		media := documented.Value.Content[linesType]
		object, isObject := value.(map[string]any)
		if media == nil || !isObject {
			media = documented.Value.Content[jsonType]
		}
		maps.DeleteFunc(object, func(_ string, field any) bool { return field == nil })
		if err := checkValue(media.Schema.Value, value); err != nil {
			return err
		}
	}
}

// Package conform holds a server to the OpenAPI document. Only tests import it.
package conform

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/memvigil/memvigil/internal/openapi"
)

// Checker validates exchanges, and remembers which operations have succeeded.
type Checker struct {
	// Doc is stricter than the document: a field that a schema does not name is an error.
	Doc *openapi3.T
	// Operations are by their pattern, such as "GET /v1/incidents/{id}".
	Operations map[string]*openapi3.Operation

	router    *http.ServeMux
	succeeded sync.Map
}

// New loads and validates the document.
func New() (*Checker, error) {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(openapi.Document))
	if err == nil {
		err = doc.Validate(context.Background())
	}
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI document: %w", err)
	}
	// The published schemas stay open, so that a new field breaks no generated client.
	for _, schema := range doc.Components.Schemas {
		if s := schema.Value; len(s.Properties) > 0 && s.AdditionalProperties.Has == nil {
			s.AdditionalProperties.Has = new(false)
		}
	}
	c := &Checker{Doc: doc, Operations: map[string]*openapi3.Operation{}, router: http.NewServeMux()}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			c.Operations[method+" "+path] = operation
			c.router.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
	return c, nil
}

// Wrap reports each way in which next, or a request that it accepts, departs from the document.
func (c *Checker) Wrap(next http.Handler, report func(error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, pattern := c.router.Handler(req)
		x := &exchange{ResponseWriter: w, doc: c.Doc, operation: c.Operations[pattern]}
		x.report = func(err error) {
			if err != nil {
				report(fmt.Errorf("%s %.200s departs from internal/openapi/openapi.yaml: %.600s", req.Method, req.URL, err.Error()))
			}
		}
		body := &keptBody{ReadCloser: req.Body}
		req = req.WithContext(req.Context()) // The server goes on using its own.
		req.Body = body
		next.ServeHTTP(x, req)
		x.finish()
		if x.status == http.StatusOK && x.operation != nil {
			c.succeeded.Store(pattern, true)
			x.report(checkRequest(x.operation, req, body))
		}
	})
}

// Unexercised returns the operations that have had no reply of 200.
func (c *Checker) Unexercised() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Operations)), func(pattern string) bool {
		_, has := c.succeeded.Load(pattern)
		return has
	})
}

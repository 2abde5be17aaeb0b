// Package openapi holds the OpenAPI document of the HTTP API.
package openapi

import (
	_ "embed"
	"io"
	"net/http"
)

// Path is where ingest serves the document.
const Path = "/v1/openapi.yaml"

// Document is written by hand. The tests of ingest hold the server to it.
//
//go:embed openapi.yaml
var Document string

// Serve needs no token, since the document says nothing of a deployment.
func Serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, Document) // It fails only if the client has gone.
}

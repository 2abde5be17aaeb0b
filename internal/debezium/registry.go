package debezium

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

const (
	maxSchemas      = 64
	maxSchemaBytes  = 1 << 20
	registryTimeout = 10 * time.Second
	// noSuchSchema is the registry's own error code. A bare 404 is more likely a wrong address.
	noSuchSchema = 40403
)

// errRegistry is an outage: the record is kept until it is over.
var errRegistry = errors.New("the schema registry is unavailable")

// registry fetches Avro schemas by id. It is not for concurrent use.
type registry struct {
	cfg    config.Registry
	client *http.Client
	known  map[uint32]*avroSchema
}

func newRegistry(cfg config.Registry) *registry {
	return &registry{cfg: cfg, known: map[uint32]*avroSchema{}, client: &http.Client{
		Timeout: registryTimeout,
		// Only the configured address is ever asked.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (r *registry) schema(ctx context.Context, id uint32) (*avroSchema, error) {
	if s := r.known[id]; s != nil {
		return s, nil
	}
	status, body, err := r.get(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRegistry, err)
	}
	var reply struct {
		Schema    string `json:"schema"`
		ErrorCode int    `json:"error_code"`
	}
	_ = json.Unmarshal(body, &reply) // An empty reply is dealt with below.
	switch {
	case status == http.StatusNotFound && reply.ErrorCode == noSuchSchema:
		return nil, setupError{fmt.Errorf("the registry has no schema %d", id)}
	case status != http.StatusOK:
		return nil, fmt.Errorf("%w: it answers %d %s", errRegistry, status, http.StatusText(status))
	case len(body) > maxSchemaBytes:
		return nil, fmt.Errorf("schema %d is over 1 MiB", id)
	case reply.Schema == "":
		return nil, fmt.Errorf("%w: its answer has no schema", errRegistry)
	}
	s, err := parseAvro(reply.Schema)
	if err != nil {
		return nil, err
	}
	if len(r.known) >= maxSchemas {
		clear(r.known)
	}
	r.known[id] = s
	return s, nil
}

func (r *registry) get(ctx context.Context, id uint32) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/schemas/ids/%d", strings.TrimRight(r.cfg.URL, "/"), id), nil)
	if err != nil {
		return 0, nil, errors.New("its URL is not valid")
	}
	if r.cfg.Username != "" {
		request.SetBasicAuth(r.cfg.Username, r.cfg.Password)
	}
	response, err := r.client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, withURL.Err
	} else if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxSchemaBytes+1))
	return response.StatusCode, body, err
}

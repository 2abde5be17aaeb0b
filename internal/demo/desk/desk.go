// Package desk plays the operator for the demo and the benchmarks: it reads
// incidents and approves their plans, over the routes that the commands use.
package desk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest"
)

// maxRefusalBytes of a refusal are quoted.
const maxRefusalBytes = 1 << 10

// Desk is a server and its admin token.
type Desk struct{ URL, Token string }

// Incidents returns them all, oldest first.
func (d Desk) Incidents(ctx context.Context) ([]incident.Incident, error) {
	return list[incident.Incident](ctx, d, "/v1/incidents?all=true", ingest.LineIncident)
}

// Items returns an incident's keys and segments.
func (d Desk) Items(ctx context.Context, id string) ([]incident.Item, error) {
	return list[incident.Item](ctx, d, "/v1/incidents/"+id, ingest.LineItem)
}

// Approve returns once the approval is logged.
func (d Desk) Approve(ctx context.Context, id string) error {
	return d.Ask(ctx, ingest.Ask{Op: incident.AskRepair, Incident: id})
}

// Ask returns once the request is logged.
func (d Desk) Ask(ctx context.Context, ask ingest.Ask) error {
	body, err := json.Marshal(ask)
	if err == nil {
		_, err = d.call(ctx, http.MethodPost, "/v1/requests", body)
	}
	return err
}

func list[T any](ctx context.Context, d Desk, path, kind string) (all []T, _ error) {
	text, err := d.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var head struct{ Type string }
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		} else if err := json.Unmarshal(line, &head); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		switch head.Type {
		case ingest.LineEnd:
			return all, nil
		case kind:
			var one T
			if err := json.Unmarshal(line, &one); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			all = append(all, one)
		}
	}
	return nil, fmt.Errorf("%s: the answer was cut short", path)
}

func (d Desk) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, d.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+d.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, text[:min(len(text), maxRefusalBytes)])
	}
	return text, err
}

package ingest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

var filed atomic.Int64

// file plays the reconciler: each key of store was tampered with, for one cause in mem.
func (r *rig) file(store string, content schemas.Hash, keys ...string) {
	r.t.Helper()
	var filings []incident.Filing
	for _, key := range keys {
		n := filed.Add(1)
		filings = append(filings, incident.Filing{
			Origin: schemas.Origin{Offset: n}, At: schemas.TimeOf(time.Now()), Target: incident.Target{Store: store, Key: key},
			Finding:  incident.Finding{ID: "f/" + store + "/" + key, Kind: "divergence", Reason: "foreign_write", Content: content},
			Severity: schemas.SeverityCritical, Plan: incident.OpRestore, Cause: incident.Cause{Kind: incident.CauseTampering, Store: "mem"},
		})
	}
	must(r.t, incident.Append(r.t.Context(), r.Topology, incident.Record{Filings: filings}))
}

func (r *rig) clear(store, key string) {
	r.t.Helper()
	must(r.t, incident.Append(r.t.Context(), r.Topology, incident.Record{Filings: []incident.Filing{{
		Origin: schemas.Origin{Offset: filed.Add(1)}, Target: incident.Target{Store: store, Key: key},
		Finding: incident.Finding{ID: "f/" + store + "/" + key, Closed: true},
	}}}))
}

func (r *rig) asked() (requests []*incident.Request) {
	r.t.Helper()
	for _, record := range r.planned() {
		if record.Request != nil {
			requests = append(requests, record.Request)
		}
	}
	return requests
}

// planned returns all that is on the plans topic.
func (r *rig) planned() (records []incident.Record) {
	r.t.Helper()
	for next, end := int64(0), int64(1); next < end; {
		batch, err := r.Log.Fetch(r.t.Context(), r.Name(topology.Plans), 0, next, 0)
		must(r.t, err)
		for _, stored := range batch.Records {
			var record incident.Record
			must(r.t, cbor.Unmarshal(stored.Value, &record))
			records = append(records, record)
		}
		next, end = batch.Next, batch.End
	}
	return records
}

func (r *rig) send(token, path, body string) reply {
	r.t.Helper()
	return r.call(token, http.MethodPost, path, strings.NewReader(body))
}

func (r *rig) request(token, body string) reply {
	r.t.Helper()
	return r.send(token, "/v1/requests", body)
}

// linesOf decodes the lines of one type in a whole answer.
func linesOf[T any](r *rig, got reply, kind string) (lines []T) {
	r.t.Helper()
	for text := range strings.Lines(r.want(got, http.StatusOK, `{"type":"end"`).text) {
		if strings.HasPrefix(text, fmt.Sprintf(`{"type":%q`, kind)) {
			var line T
			must(r.t, json.Unmarshal([]byte(text), &line))
			lines = append(lines, line)
		}
	}
	return lines
}

func numbered(format string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf(format, i))
	}
	return keys
}

package ingest

import (
	"errors"
	"net/http"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
)

var segmentParameters = []string{"store", "limit", "cursor"}

// Segments is the reply of /v1/segments.
type Segments struct {
	Segments []SegmentRow `json:"segments"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// SegmentRow is one segment of a log, with the indexes that follow it.
type SegmentRow struct {
	view.Segment
	// MaxLag is the skew that the log's settings allow.
	MaxLag  int64    `json:"max_lag"`
	Indexes []string `json:"indexes"`
	// Skewed means that a compaction_skew finding is open on it, in those Incidents.
	Skewed    bool     `json:"skewed"`
	Incidents []string `json:"incidents,omitempty"`
}

func (r *Role) getSegments(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	q, leave, refused := r.openBook(w, req, grant, segmentParameters)
	if refused != nil {
		return refused
	}
	defer leave()
	q.order = "segment" // They always come in pages.
	p, refused := pageOf(&q, q.order)
	if refused == nil {
		refused = r.within(req.Context(), r.view.AwaitSegments)
	}
	if refused != nil {
		return refused
	}
	reply, err := r.segments(q.filter.Store, grant, p)
	if err != nil {
		return unavailable(err)
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}

// segments shows a log's to whoever may see the log or one of its indexes, but no name outside the grant.
func (r *Role) segments(store string, grant access.Grant, p page) (Segments, error) {
	reply := Segments{Segments: []SegmentRow{}}
	logs, err := r.view.Logs()
	if err != nil {
		return reply, err
	}
	asked := func(name string) bool { return grant.CoversStore(name) && (store == "" || store == name) }
	found, next, err := r.view.Segments(func(log string) bool { return asked(log) || slices.ContainsFunc(logs.Indexes[log], asked) }, p.after, p.size)
	if next != nil {
		reply.Next = p.cursor(next)
	}
	for _, segment := range found {
		row := SegmentRow{Segment: segment, MaxLag: logs.MaxLag(segment.Store), Indexes: []string{}}
		for _, index := range logs.Indexes[segment.Store] {
			if grant.CoversStore(index) {
				row.Indexes = append(row.Indexes, index)
			}
			err = errors.Join(err, r.noteSkew(&row, index, grant))
		}
		if !grant.CoversStore(row.Store) {
			row.Store = ""
		}
		reply.Segments = append(reply.Segments, row)
	}
	return reply, err
}

func (r *Role) noteSkew(row *SegmentRow, index string, grant access.Grant) error {
	target := incident.Target{Store: index, Segment: row.Segment.Segment}
	items, err := ask(r.book, func(open *incident.Book) ([]*incident.Item, error) { return open.Open(target) })
	for _, item := range items {
		if item.Has(func(f incident.Finding) bool { return f.Kind == model.CompactionSkew.Name }) {
			if row.Skewed = true; grant.CoversStore(index) {
				row.Incidents = append(row.Incidents, item.Incident)
			}
		}
	}
	return err
}

package view

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Segment is what the compactions have said of one segment of a log.
type Segment struct {
	// Store is the log.
	Store   string `json:"store"`
	Segment string `json:"segment"`
	// LogGen is the highest generation that a compaction has named.
	LogGen int64 `json:"log_gen"`
	// IndexGen is the generation that the indexes have reached. Until one has
	// said so, it is Assumed to be the one before the first compaction's.
	IndexGen int64 `json:"index_gen"`
	Assumed  bool  `json:"assumed,omitempty"`
	// Skew is LogGen less IndexGen, and Since is when it last rose from zero.
	Skew  int64        `json:"skew"`
	Since schemas.Time `json:"since,omitempty"`
	// Phase and At are those of the latest compaction event.
	Phase string       `json:"phase"`
	At    schemas.Time `json:"at"`
	// History has the latest compaction events, oldest first.
	History []Compaction `json:"history"`
}

// Compaction is one phase of one generation.
type Compaction struct {
	Gen   int64        `json:"gen"`
	Phase string       `json:"phase"`
	At    schemas.Time `json:"at"`
}

// Logs is what the stores' settings say of logs and their indexes.
type Logs struct {
	// Indexes lists each log's, in order.
	Indexes map[string][]string
	maxLag  map[string]int64
}

// MaxLag returns that setting of a log.
func (l Logs) MaxLag(log string) int64 {
	if lag, ok := l.maxLag[log]; ok {
		return lag
	}
	return model.DefaultSettings().MaxLag
}

// AwaitSegments returns once the view has every compaction that is on the log now.
func (v *View) AwaitSegments(ctx context.Context) error {
	return v.catchUp(ctx, slices.DeleteFunc(slices.Clone(v.lanes), func(l *lane) bool { return l.id != segmentsID }))
}

// Logs returns the present settings. Call AwaitSegments first.
func (v *View) Logs() (Logs, error) {
	logs, r := Logs{map[string][]string{}, map[string]int64{}}, reader{db: &v.db}
	r.scan([]byte{spaceIndexOf}, func(key, value []byte) bool {
		e, err := schemas.DecodeAs[*schemas.Event](value)
		if r.fail(err); err != nil {
			return false
		}
		if key[1] == settingMaxLag {
			logs.maxLag[e.Store] = *e.Settings.MaxLag
		} else if log := *e.Settings.IndexOf; log != "" && log != e.Store {
			logs.Indexes[log] = append(logs.Indexes[log], e.Store)
		}
		return true
	})
	return logs, r.close()
}

// Segments returns up to limit segments of the logs that are wanted, after a
// place. If there are more, it returns the place of the last.
func (v *View) Segments(wanted func(log string) bool, after []byte, limit int) (found []Segment, next []byte, _ error) {
	r, space := reader{db: &v.db}, []byte{spaceSegment}
	for from := slices.Concat(space, after, []byte{0}); from != nil; {
		start := from
		from = nil
		r.scanFrom(space, start, func(key, value []byte) bool {
			size, n := binary.Uvarint(key[1:])
			log, name := string(key[1+n:][:size]), string(key[1+n:][size:])
			switch {
			case !wanted(log):
				from = successor(segmentPrefix(log))
				return false
			case len(found) == limit:
				last := found[limit-1]
				next = append(segmentPrefix(last.Store), last.Segment...)[1:]
				return false
			}
			var row segmentRow
			if r.fail(cbor.Unmarshal(value, &row)); r.err == nil {
				found = append(found, row.segment(log, name))
			}
			return true
		})
	}
	return found, next, r.close()
}

func (row *segmentRow) segment(log, name string) Segment {
	state, last := row.State, row.History[len(row.History)-1]
	skew := state.Head - state.Indexed
	if skew < 0 { // The generations are further apart than an int64 can say.
		skew = math.MaxInt64
	}
	return Segment{
		Store: log, Segment: name, LogGen: state.Head, IndexGen: state.Indexed, Assumed: !state.Reported,
		Skew: skew, Since: state.Since, Phase: last.Phase, At: last.At, History: row.History,
	}
}

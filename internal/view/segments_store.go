package view

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/detect/generation"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	segmentsID = 20

	spaceSegment = 'g' // log, segment: a segmentRow
	spaceIndexOf = 'G' // setting, store: the last store event that named it

	settingIndexOf = 'i'
	settingMaxLag  = 'l'

	// maxCompactions is how many compaction events a segment's history keeps.
	maxCompactions = 16
)

// segmentRow follows the detector's own rule, so that the two cannot disagree.
type segmentRow struct {
	State   generation.Segment
	History []Compaction
}

// segmentFold changes rows, and so must remember those of the batch that is not yet committed.
type segmentFold struct {
	db      *database
	pending map[string]*segmentRow
	// from is where that batch began, and last its latest compaction.
	from, last int64
}

func (v *View) segmentsProjection() *projection {
	fold := &segmentFold{db: &v.db}
	return &projection{id: segmentsID, topic: topology.Broadcast, read: fold.read, aside: true, single: true}
}

func segmentPrefix(log string) []byte {
	return append(binary.AppendUvarint([]byte{spaceSegment}, uint64(len(log))), log...)
}

func (f *segmentFold) read(l *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	e, err := schemas.DecodeAs[*schemas.Event](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	return schemas.Origin{Offset: r.Offset}, func(b *pebble.Batch) (err error) {
		if e.Type == schemas.TypeCompaction && e.Gen != nil {
			if f.pending == nil || f.from != l.next || r.Offset <= f.last {
				f.pending, f.from = map[string]*segmentRow{}, l.next
			}
			f.last = r.Offset
			return f.compact(b, e)
		}
		if e.Type == schemas.TypeStore && e.Settings.IndexOf != nil {
			err = b.Set(append([]byte{spaceIndexOf, settingIndexOf}, e.Store...), r.Value, nil)
		}
		if e.Type == schemas.TypeStore && e.Settings.MaxLag != nil {
			err = errors.Join(err, b.Set(append([]byte{spaceIndexOf, settingMaxLag}, e.Store...), r.Value, nil))
		}
		return err
	}, nil
}

func (f *segmentFold) compact(b *pebble.Batch, e *schemas.Event) error {
	key := append(segmentPrefix(e.Store), e.Segment...)
	row := f.pending[string(key)]
	if row == nil {
		row = new(segmentRow)
		stored, err := f.db.get(key)
		if err == nil && stored != nil {
			err = cbor.Unmarshal(stored, row)
		}
		if err != nil {
			return err
		}
		f.pending[string(key)] = row
	}
	row.State.Compact(e.Phase, *e.Gen, e.Stamp.Appended)
	row.History = append(row.History[max(len(row.History)+1-maxCompactions, 0):], Compaction{*e.Gen, e.Phase, e.Stamp.Appended})
	value, err := cbor.Marshal(row)
	if err != nil {
		return err
	}
	return b.Set(key, value, nil)
}

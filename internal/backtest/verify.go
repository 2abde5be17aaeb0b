package backtest

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// Values of Mismatch.Difference.
const (
	// Missing was recomputed, and is not on its topic.
	Missing = "missing"
	// Extra is on a topic, and the rules do not give it.
	Extra = "extra"
	// Changed has the origin of a recomputed verdict, and other fields or another place.
	Changed = "changed"
)

// Mismatch is a difference between the published verdicts and the recomputed ones.
type Mismatch struct {
	Difference string           `json:"difference"`
	Published  *schemas.Verdict `json:"published,omitempty"`
	Recomputed *schemas.Verdict `json:"recomputed,omitempty"`
	// Record is where the published one is, or the record that is no verdict at all.
	Record *Record `json:"record,omitempty"`
}

// Record is a place on a verdict topic.
type Record struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Verified counts the window's verdicts.
type Verified struct {
	Matched int64 `json:"matched"`
	Missing int64 `json:"missing"`
	Extra   int64 `json:"extra"`
	Changed int64 `json:"changed"`
	// Pending are of events that the detector has yet to judge, and Expired are past the retention of verdicts.info.
	Pending int64 `json:"pending"`
	Expired int64 `json:"expired"`
}

// Differences is zero if the topics are as they should be.
func (v *Verified) Differences() int64 { return v.Missing + v.Extra + v.Changed }

// verifier sorts both sides by origin. It does not de-duplicate by high-water
// mark, since a forged verdict could hide below one, or hide others by raising it.
type verifier struct {
	*run
	survey *survey
	rows   *sorter
	// kept is, for each partition, the first origin that verdicts.info still has, once it has lost any.
	kept []*schemas.Origin
}

// row is a verdict of one side. The recomputed one has no record, and what is unreadable no verdict.
type row struct {
	Verdict []byte
	Record  *Record
}

func newVerifier(r *run, s *survey) *verifier {
	r.summary.Verified = new(Verified)
	return &verifier{run: r, survey: s, rows: r.sorter(), kept: make([]*schemas.Origin, len(s.lanes))}
}

// originKey sorts last origins first, so that what was published later is known by the time that a gap is met.
func originKey(o schemas.Origin) []byte {
	return rowKey("", int64(o.Partition), ^o.Offset, ^int64(o.Ordinal))
}

func (v *verifier) recomputed(verdict *schemas.Verdict) error {
	value, err := schemas.Encode(verdict)
	if err != nil {
		return err
	}
	return putRow(v.rows, originKey(verdict.Origin), row{Verdict: value})
}

// load adds a partition's published verdicts. Those that were published twice become one row.
func (v *verifier) load(ctx context.Context, l *lane) error {
	for _, c := range []*cursor{&l.verdicts, &l.info} {
		for start := int64(0); ; {
			record, err := c.record(ctx)
			if err != nil {
				return err
			}
			if c.expires && c.start > start {
				start, v.kept[l.number] = c.start, &schemas.Origin{Offset: l.events.end}
			}
			if record == nil {
				break
			}
			m, err := c.decode(record)
			if err != nil {
				return err
			}
			if err := v.published(m, &Record{c.topic, l.number, record.Offset}, c.expires); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *verifier) published(m schemas.Message, at *Record, expires bool) error {
	verdict, ok := m.(*schemas.Verdict)
	if !ok {
		key := originKey(schemas.Origin{Partition: -1, Offset: at.Offset, Ordinal: int32(at.Partition)})
		return putRow(v.rows, append(key, at.Topic...), row{Record: at})
	}
	if kept := v.kept[at.Partition]; expires && kept != nil && kept.Offset == v.survey.lanes[at.Partition].events.end {
		*kept = verdict.Origin
	}
	value, err := schemas.Encode(verdict) // in this release's schema, as the recomputed one is
	if err != nil {
		return err
	}
	sum := sha256.Sum256(slices.Concat(rowKey(at.Topic, int64(at.Partition)), value))
	return putRow(v.rows, append(originKey(verdict.Origin), sum[:]...), row{value, at})
}

// home is the topic that a verdict belongs on.
func (v *verifier) home(verdict *schemas.Verdict) string {
	topic, _ := topology.Route(verdict)
	return v.survey.Prefix + topic
}

package backtest

import (
	"bytes"
	"cmp"
	"context"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// comparison goes over the verifier's rows. A recomputed verdict comes just before those published with its origin.
type comparison struct {
	*verifier
	found *sorter
	count int64
	// want is the recomputed verdict in hand, and met says that one with its origin was published.
	want    *schemas.Verdict
	encoded []byte
	met     bool
	// reached has each partition of a topic on which a later verdict has matched.
	reached map[Record]bool
}

func (v *verifier) compare(ctx context.Context) error {
	c := &comparison{verifier: v, found: v.sorter(), reached: map[Record]bool{}}
	if err := eachRow(ctx, v.rows, c.see); err != nil {
		return err
	}
	if err := c.settle(); err != nil {
		return err
	}
	if n := v.summary.Verified.Pending; n > 0 {
		v.note("Not compared, since the detector has yet to judge their events: %d.", n)
	}
	if n := v.summary.Verified.Expired; n > 0 {
		v.note("Not compared, since %s no longer keeps them: %d.", v.survey.Prefix+topology.VerdictsInfo, n)
	}
	return eachRow(ctx, c.found, func(d difference) (err error) {
		m := &Mismatch{Difference: d.Name, Record: d.Record}
		if m.Recomputed, m.Published, err = v.open(d); err != nil {
			return err
		}
		return v.Differ(m)
	})
}

func (c *comparison) see(r row) error {
	counts := c.summary.Verified
	if r.Verdict == nil {
		return c.report(Extra, &counts.Extra, c.Since, nil, r)
	}
	got, err := schemas.DecodeAs[*schemas.Verdict](r.Verdict)
	if err == nil && c.want != nil && c.want.Origin != got.Origin {
		err = c.settle()
	}
	switch {
	case err != nil || !c.covers(got.Origin):
		return err
	case r.Record == nil:
		c.want, c.encoded, c.met = got, r.Verdict, false
		return nil
	case c.want == nil:
		return c.report(Extra, &counts.Extra, got.At, nil, r)
	}
	c.met = true
	home := Record{Topic: c.home(got), Partition: int(got.Origin.Partition)}
	if !bytes.Equal(r.Verdict, c.encoded) || r.Record.Topic != home.Topic || r.Record.Partition != home.Partition {
		at := c.want.At
		if !c.has(at) {
			at = got.At
		}
		return c.report(Changed, &counts.Changed, at, c.encoded, r)
	}
	if c.reached[home] = true; c.has(got.At) {
		counts.Matched++
	}
	return nil
}

// covers is false for an event that is in the log, or was, and that this run did not judge.
func (c *comparison) covers(o schemas.Origin) bool {
	if o.Partition < 0 || int(o.Partition) >= len(c.survey.lanes) || o.Offset < 0 {
		return true
	}
	l := c.survey.lanes[o.Partition]
	return o.Offset >= l.events.end || o.Offset >= l.events.start && (!l.stopped || o.Offset < l.stop)
}

// settle is done with the recomputed verdict in hand.
func (c *comparison) settle() error {
	want, counts := c.want, c.summary.Verified
	if c.want = nil; want == nil || c.met || !c.has(want.At) {
		return nil
	}
	l, home := c.survey.lanes[want.Origin.Partition], c.home(want)
	switch kept := c.kept[l.number]; {
	case want.Origin.Offset >= l.judged && !c.reached[Record{Topic: home, Partition: l.number}]:
		counts.Pending++
	case kept != nil && home == l.info.topic && want.Origin.Compare(*kept) < 0:
		counts.Expired++
	default:
		return c.report(Missing, &counts.Missing, want.At, c.encoded, row{})
	}
	return nil
}

func (c *comparison) report(name string, count *int64, at schemas.Time, recomputed []byte, published row) error {
	if !c.has(at) {
		return nil
	}
	*count++
	c.count++
	return putRow(c.found, rowKey("", int64(at), -c.count), difference{name, recomputed, published.Verdict, published.Record})
}

// difference is two encoded verdicts that wait to be listed in order of time. Either may be nil.
type difference struct {
	Name         string
	Ours, Theirs []byte
	Record       *Record
}

func (r *run) open(d difference) (ours, theirs *schemas.Verdict, _ error) {
	open := func(value []byte) (v *schemas.Verdict, err error) {
		if value == nil {
			return nil, nil
		}
		if v, err = schemas.DecodeAs[*schemas.Verdict](value); err == nil {
			r.Key.OpenMessage(v)
		}
		return v, err
	}
	ours, err := open(d.Ours)
	theirs, other := open(d.Theirs)
	return ours, theirs, cmp.Or(err, other)
}

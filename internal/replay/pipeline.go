package replay

import (
	"errors"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// Pipeline plays the log's part for the detectors of every partition. Before
// it takes the next event, it has done all that the last one made due.
type Pipeline struct {
	partitions []*Partition
	emit       func(schemas.Message) error
	clock      schemas.Time
	seq        int64
	// feedback waits to be applied, oldest first.
	feedback []*schemas.Feedback

	// Record, if it is set, gets each input as its partition's log would hold it, and all that it caused.
	Record func(partition int, input schemas.Message, outputs []schemas.Message) error
	// Stop, if it is set, is asked all along, since one event may set off a long sweep. Its error ends the work.
	Stop func() error
}

// Open returns a pipeline with its state in dir, which gives emit each verdict and answer.
func Open(dir string, partitions int, emit func(schemas.Message) error, with ...state.Option) (*Pipeline, error) {
	p := &Pipeline{emit: emit}
	for n := range partitions {
		part, err := OpenPartition(dir, n, partitions, with...)
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		p.partitions = append(p.partitions, part)
	}
	return p, nil
}

// Close drops the state that has not been committed.
func (p *Pipeline) Close() (err error) {
	for _, part := range p.partitions {
		err = errors.Join(err, part.Close())
	}
	return err
}

// Append judges e. Its At stands for the time when it was appended.
func (p *Pipeline) Append(e *schemas.Event) error {
	if err := p.Advance(e.At); err != nil {
		return err
	}
	if e.Stamp.Appended = p.clock; !e.Type.Keyed() {
		p.seq++
		e.Stamp.Seq = p.seq
	}
	return p.Place(e)
}

// Place judges an event that is stamped already. Advance must have reached its stamp.
func (p *Pipeline) Place(e *schemas.Event) error {
	targets := p.partitions
	if e.Type.Keyed() {
		n := streams.PartitionOf(e.Key, len(targets))
		targets = targets[n : n+1]
	}
	for _, part := range targets {
		if err := p.apply(part, e); err != nil {
			return err
		}
	}
	return p.Advance(p.clock)
}

// Clock is the time that the pipeline has reached.
func (p *Pipeline) Clock() schemas.Time { return p.clock }

// Deliver applies feedback that was sent before the pipeline took its state over.
func (p *Pipeline) Deliver(f schemas.Feedback) error {
	// Under its own number it would be dropped, as older than what its sender has sent since.
	f.Origin.Partition += int32(len(p.partitions))
	p.feedback = append(p.feedback, &f)
	return p.Advance(p.clock)
}

// Advance moves the clock on to t, with a tick wherever and whenever a live
// worker would have appended one.
func (p *Pipeline) Advance(t schemas.Time) error {
	for t = max(t, p.clock); ; {
		if err := p.deliver(); err != nil {
			return err
		}
		due, at := p.due(t)
		if len(due) == 0 {
			p.clock = t
			return nil
		}
		p.clock = max(p.clock, at)
		for _, part := range due {
			if err := p.apply(part, &schemas.Event{Type: schemas.TypeTick, Stamp: schemas.Stamp{Appended: p.clock}}); err != nil {
				return err
			}
		}
	}
}

// due returns the partitions whose work is the first to be due by limit, and when.
func (p *Pipeline) due(limit schemas.Time) (first []*Partition, at schemas.Time) {
	at = limit
	for _, part := range p.partitions {
		switch wake, ok := part.rules.Wake(); {
		case ok && wake < at:
			first, at = []*Partition{part}, wake
		case ok && wake == at:
			first = append(first, part)
		}
	}
	return first, at
}

// deliver applies the waiting feedback, and that which it causes.
func (p *Pipeline) deliver() error {
	for len(p.feedback) > 0 {
		f := p.feedback[0]
		p.feedback = p.feedback[1:]
		if err := p.apply(p.partitions[topology.Destination(f, len(p.partitions))], f); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) apply(part *Partition, input schemas.Message) error {
	if p.Record == nil {
		return part.Apply(input, part.next, p.take)
	}
	var all []schemas.Message
	err := part.Apply(input, part.next, func(outputs []schemas.Message) error {
		all = append(all, outputs...)
		return nil
	})
	if err == nil {
		err = p.Record(part.number, input, all)
	}
	if err != nil {
		return err
	}
	return p.take(all)
}

func (p *Pipeline) take(outputs []schemas.Message) error {
	for _, output := range outputs {
		switch o := output.(type) {
		case *schemas.Feedback:
			p.feedback = append(p.feedback, o)
		case *schemas.Verdict, *schemas.Answer:
			if err := p.emit(o); err != nil {
				return err
			}
		}
	}
	if p.Stop != nil {
		return p.Stop()
	}
	return nil
}

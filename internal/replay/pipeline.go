package replay

import (
	"errors"
	"path/filepath"
	"strconv"

	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
)

// commitEvery is how many events of a partition share one commit.
const commitEvery = 2048

// Pipeline plays the log's part for the detectors of every partition. Before
// it takes the next event, it has done all that the last one made due.
type Pipeline struct {
	partitions []*partition
	emit       func(schemas.Message) error
	clock      schemas.Time
	seq        int64
}

type partition struct {
	state *state.Store
	rules *detect.Partition
	next  int64
}

// Open returns a pipeline with its state in dir, which gives emit each verdict and answer.
func Open(dir string, partitions int, emit func(schemas.Message) error) (*Pipeline, error) {
	p := &Pipeline{emit: emit}
	for n := range partitions {
		store, err := state.Open(filepath.Join(dir, strconv.Itoa(n)), state.Identity{Log: "replay", Partition: n, Partitions: partitions})
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		part := &partition{state: store, next: store.Next()}
		p.partitions = append(p.partitions, part)
		if part.rules, err = detect.Open(store, n); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

// Close drops the state that has not been committed.
func (p *Pipeline) Close() (err error) {
	for _, part := range p.partitions {
		err = errors.Join(err, part.state.Close())
	}
	return err
}

// Append judges e. Its At stands for the time when it was appended.
func (p *Pipeline) Append(e *schemas.Event) error {
	if err := p.Advance(e.At); err != nil {
		return err
	}
	targets := p.partitions
	if e.Type.Keyed() {
		n := streams.PartitionOf(e.Key, len(targets))
		targets = targets[n : n+1]
	} else {
		p.seq++
		e.Stamp.Seq = p.seq
	}
	for _, part := range targets {
		if err := p.apply(part, e); err != nil {
			return err
		}
	}
	return p.Advance(p.clock)
}

// Advance moves the clock on to t, with a tick wherever and whenever a live
// worker would have appended one.
func (p *Pipeline) Advance(t schemas.Time) error {
	for t = max(t, p.clock); ; {
		var first *partition
		var due schemas.Time
		for _, part := range p.partitions {
			if at, ok := part.rules.Wake(); ok && at <= t && (first == nil || at < due) {
				first, due = part, at
			}
		}
		if first == nil {
			p.clock = t
			return nil
		}
		p.clock = max(p.clock, due)
		if err := p.apply(first, &schemas.Event{Type: schemas.TypeTick}); err != nil {
			return err
		}
	}
}

func (p *Pipeline) apply(part *partition, e *schemas.Event) error {
	e.Stamp.Appended = p.clock
	outputs, err := part.rules.Apply(e, part.next)
	if err = errors.Join(err, part.state.Err()); err != nil {
		return err
	}
	for _, output := range outputs {
		if err := p.emit(output); err != nil {
			return err
		}
	}
	if part.next++; part.next%commitEvery != 0 {
		return nil
	}
	return errors.Join(part.rules.Flush(), part.state.Commit(part.next))
}

// Package replay judges a file of events with the live detector, on scratch state.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/internal/storegraph"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// MaxPartitions limits the partitions of a replay, each of which is a Pebble database.
	MaxPartitions = 256
	// maxUntimed limits the first lines that wait for one with a time. Past it
	// they are taken to be from the start of 1970.
	maxUntimed = 10_000
)

// Options say how to replay.
type Options struct {
	Partitions int
	// Emit gets each *schemas.Verdict and *schemas.Answer.
	Emit func(schemas.Message) error
	// BadLine gets the error of each line that is left out.
	BadLine func(error)
}

// Run judges the events of r. The end of the file fires no timer.
func Run(ctx context.Context, r io.Reader, opts Options) (err error) {
	if opts.Partitions < 1 || opts.Partitions > MaxPartitions {
		return fmt.Errorf("partitions must be from 1 to %d, not %d", MaxPartitions, opts.Partitions)
	}
	dir, err := os.MkdirTemp("", "memvigil-replay-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	pipeline, err := Open(dir, opts.Partitions, func(m schemas.Message) error { return opts.Emit(unplaced(m)) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pipeline.Close()) }()

	events := source{reader: input.NewReader(r, 0), badLine: opts.BadLine}
	if err := pipeline.Advance(events.start()); err != nil {
		return err
	}
	for e := events.next(); e != nil; e = events.next() {
		if err := errors.Join(ctx.Err(), pipeline.Append(e)); err != nil {
			return err
		}
	}
	if errors.Is(events.err, io.EOF) {
		return nil
	}
	return events.err
}

// unplaced drops what depends on the partition count, but for a verdict's ids.
func unplaced(m schemas.Message) schemas.Message {
	switch m := m.(type) {
	case *schemas.Verdict:
		m.Origin = schemas.Origin{}
	case *schemas.Answer:
		m.Origin, m.Findings = schemas.Origin{}, nil
	}
	return m
}

// source yields the good events of a file.
type source struct {
	reader  *input.Reader
	badLine func(error)
	ahead   []*schemas.Event
	err     error
	graph   storegraph.Graph
}

// start returns the file's first time, which the lines before it share.
func (s *source) start() schemas.Time {
	for len(s.ahead) < maxUntimed {
		e := s.read()
		if e == nil {
			break
		}
		if s.ahead = append(s.ahead, e); e.At > 0 {
			return e.At
		}
	}
	return 1
}

func (s *source) next() *schemas.Event {
	if len(s.ahead) == 0 {
		return s.read()
	}
	e := s.ahead[0]
	s.ahead = s.ahead[1:]
	return e
}

func (s *source) read() *schemas.Event {
	for s.err == nil {
		e, line, err := s.reader.Next()
		var bad *input.LineError
		switch {
		case errors.As(err, &bad):
			s.badLine(err)
		case err != nil:
			s.err = err
		case e.Writer == "" && (e.Type == schemas.TypeIntent || e.Type == schemas.TypeLease):
			// A file has no credential to take it from.
			s.badLine(&input.LineError{Line: line, Err: &schemas.FieldError{Field: "writer", Cause: errors.New("is required")}})
		default:
			if err = s.graph.Apply(e, e.At); err == nil {
				return e
			}
			s.badLine(&input.LineError{Line: line, Err: err})
		}
	}
	return nil
}

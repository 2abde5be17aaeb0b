// Package replay runs the live detector's rules on scratch state, and reads and writes files of events.
package replay

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/memvigil/memvigil/schemas"
)

// MaxPartitions limits the partitions that a file is spread over, each of which is a Pebble database.
const MaxPartitions = 256

// Options say how to replay.
type Options struct {
	Partitions int
	// Emit gets each *schemas.Verdict and *schemas.Answer.
	Emit func(schemas.Message) error
	// BadLine gets the error of each line that is left out.
	BadLine func(error)
}

// Run judges a plain file of events as it is. The end of the file fires no timer.
func Run(ctx context.Context, r io.Reader, opts Options) (err error) {
	dir, err := os.MkdirTemp("", "memvigil-replay-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	pipeline, err := Open(dir, opts.Partitions, func(m schemas.Message) error { return opts.Emit(Unplaced(m)) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pipeline.Close()) }()
	pipeline.Stop = ctx.Err
	for file := NewFile(r, opts.BadLine); ; {
		step, err := file.Next()
		if step == nil {
			return err
		}
		if e, ok := step.Input.(*schemas.Event); ok {
			if err := pipeline.Advance(step.At()); err != nil {
				return err
			}
			if err := pipeline.Place(e); err != nil {
				return err
			}
		}
	}
}

// Unplaced drops what depends on the partition count, but for a verdict's ids.
func Unplaced(m schemas.Message) schemas.Message {
	switch m := m.(type) {
	case *schemas.Verdict:
		m.Origin = schemas.Origin{}
	case *schemas.Answer:
		m.Origin, m.Findings = schemas.Origin{}, nil
	}
	return m
}

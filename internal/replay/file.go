package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/internal/storegraph"
	"github.com/memvigil/memvigil/schemas"
)

// maxUntimed limits the first lines that wait for one with a time. Past it
// they are taken to be from the start of 1970.
const maxUntimed = 10_000

const edited = "to judge an export that was cut, joined or edited as plain events, leave out its lines of type export"

// File yields the good lines of a file of events, or of an export.
type File struct {
	// Header is nil unless the file is an export.
	Header *Header

	reader  *input.Reader
	badLine func(error)
	line    line
	ahead   []*Step
	err     error
	graph   storegraph.Graph
	clock   schemas.Time
	// seq numbers the store-wide events, and steps counts all.
	seq, steps int64
	ended      bool
}

// NewFile reads as far as the file's first time, which the lines before it share.
func NewFile(r io.Reader, badLine func(error)) *File {
	f := &File{reader: input.NewReader(r, 0), badLine: badLine}
	f.reader.Parse = func(text []byte) (_ *schemas.Event, err error) {
		f.line, err = parseLine(text)
		return nil, err
	}
	for f.clock <= 0 && len(f.ahead) < maxUntimed {
		step := f.read()
		if step == nil {
			break
		}
		f.ahead, f.clock = append(f.ahead, step), timeOf(step)
	}
	f.clock = max(f.clock, 1)
	return f
}

// timeOf lets a plain event's at stand for the time when it was appended.
func timeOf(s *Step) schemas.Time {
	if e, ok := s.Input.(*schemas.Event); ok && len(s.Places) == 0 {
		return e.At
	}
	return s.At()
}

// Next returns nil at the end.
func (f *File) Next() (step *Step, _ error) {
	if len(f.ahead) > 0 {
		step, f.ahead = f.ahead[0], f.ahead[1:]
	} else if step = f.read(); step == nil {
		return nil, f.ending()
	}
	f.clock = max(f.clock, timeOf(step))
	if e, ok := step.Input.(*schemas.Event); ok && f.Header == nil {
		if len(step.Places) == 0 {
			e.Stamp.Appended = f.clock
		}
		if !e.Type.Keyed() && (len(step.Places) == 0 || e.Stamp.Seq != 0) {
			f.seq++
			e.Stamp.Seq = f.seq
		}
	}
	return step, nil
}

func (f *File) ending() error {
	switch {
	case !errors.Is(f.err, io.EOF):
		return f.err
	case f.Header != nil && !f.ended:
		return errors.New("the export is cut short: its last line is missing; " + edited)
	}
	return nil
}

func (f *File) read() *Step {
	for f.err == nil {
		_, number, err := f.reader.Next()
		if _, bad := errors.AsType[*input.LineError](err); bad {
			f.badLine(err)
			f.steps++
			continue
		}
		if f.err = err; err != nil {
			break
		}
		if err := f.frame(); err != nil {
			f.err = &input.LineError{Line: number, Err: err}
		} else if f.line.input == nil {
			continue
		} else if step, err := f.step(); err != nil {
			f.badLine(&input.LineError{Line: number, Err: err})
		} else {
			return step
		}
	}
	return nil
}

// frame holds an export to its first and last lines.
func (f *File) frame() error {
	switch n := f.line.Note; {
	case f.line.Type == typeHeader:
		return f.begin(n.Header)
	case f.Header == nil:
	case f.line.Type == typeEnd:
		if f.ended = true; n.Steps != f.steps {
			return fmt.Errorf("the export was written with %d records, and has %d; %s", n.Steps, f.steps, edited)
		}
		return nil
	case f.ended, n == nil, len(n.Places) == 0,
		slices.ContainsFunc(n.Places, func(p Place) bool { return p.Partition < 0 || p.Partition >= f.Header.Partitions }):
		return errors.New("it has no place in the export; " + edited)
	}
	f.steps++
	return nil
}

func (f *File) begin(h *Header) error {
	switch {
	case f.Header != nil || f.steps > 0:
		return errors.New("an export begins in the middle of the file; " + edited)
	case h != nil && h.Format > ExportFormat:
		return fmt.Errorf("the export has format %d, and this version reads up to %d; upgrade memvigil", h.Format, ExportFormat)
	case h == nil || h.Format < 1 || h.Partitions < 1 || h.Partitions > config.MaxPartitions:
		return errors.New("the export's format or partition count is missing or out of range")
	}
	f.Header = h
	return nil
}

func (f *File) step() (*Step, error) {
	step := &Step{Input: f.line.input}
	if n := f.line.Note; n != nil && len(n.Places) > 0 {
		step.Places, step.Accepted = n.Places, n.Accepted
		return step, nil
	}
	e, ok := step.Input.(*schemas.Event)
	switch {
	case !ok:
		return nil, errors.New("the record has no place")
	case e.Writer == "" && (e.Type == schemas.TypeIntent || e.Type == schemas.TypeLease):
		// A file has no credential to take it from.
		return nil, &schemas.FieldError{Field: "writer", Cause: errors.New("is required")}
	}
	return step, f.graph.Apply(e, e.At)
}

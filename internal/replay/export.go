package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/memvigil/memvigil/schemas"
)

// An export is a Header, a line for each step, and an end. A step's line is
// its event, with a note of what the log knew of it under "memvigil".

// ExportFormat numbers that form. A release reads every earlier one.
const ExportFormat = 1

// The types of the lines that are no events.
const (
	typeHeader = "export"
	typeEnd    = "export_end"
	// typeRecord is feedback, or an event whose names have outgrown their limits by being sealed.
	typeRecord = "record"
)

// Header is the first line of an export.
type Header struct {
	Format     int `json:"format"`
	Partitions int `json:"partitions"`
	// Since and Until are the stretch that was asked for. What comes before it only builds state.
	Since schemas.Time `json:"since,omitempty"`
	Until schemas.Time `json:"until,omitempty"`
	// SealedBy is the fingerprint of the key that hides the names, if one does.
	SealedBy string `json:"sealed_by,omitempty"`
}

// note is what any line has under "memvigil".
type note struct {
	*Header
	Places   []Place  `json:"places,omitempty"`
	Seq      int64    `json:"seq,omitempty"`
	Term     int64    `json:"term,omitempty"`
	Accepted []string `json:"accepted,omitempty"`
	Avro     []byte   `json:"avro,omitempty"`
	Steps    int64    `json:"steps,omitempty"`
}

const noteField = `"memvigil"`

// Writer writes an export.
type Writer struct {
	w     *bufio.Writer
	steps int64
}

// NewWriter begins an export.
func NewWriter(w io.Writer, h Header) (*Writer, error) {
	h.Format = ExportFormat
	out := &Writer{w: bufio.NewWriter(w)}
	return out, out.line(bare(typeHeader), note{Header: &h})
}

// Write adds a step.
func (w *Writer) Write(s *Step) (err error) {
	w.steps++
	text, n := bare(typeRecord), note{Places: s.Places, Accepted: s.Accepted}
	if e, ok := s.Input.(*schemas.Event); ok && e.Validate() == nil {
		n.Seq, n.Term = e.Stamp.Seq, e.Stamp.Term
		text, err = e.MarshalJSON()
	} else {
		n.Avro, err = schemas.Encode(s.Input)
	}
	if err != nil {
		return err
	}
	return w.line(text, n)
}

// End writes the line without which the export counts as cut short.
func (w *Writer) End() error {
	if err := w.line(bare(typeEnd), note{Steps: w.steps}); err != nil {
		return err
	}
	return w.w.Flush()
}

func bare(kind string) []byte { return []byte(`{"type":"` + kind + `"}`) }

func (w *Writer) line(object []byte, n note) error {
	text, err := json.Marshal(n)
	if err == nil {
		_, err = fmt.Fprintf(w.w, "%s,%s:%s}\n", object[:len(object)-1], noteField, text)
	}
	return err
}

// line is any line of a file. One that is not from an export has no note.
type line struct {
	Type  string `json:"type"`
	Note  *note  `json:"memvigil"`
	input schemas.Message
}

func parseLine(text []byte) (l line, err error) {
	if !bytes.Contains(text, []byte(noteField)) || json.Unmarshal(text, &l) != nil || l.Note == nil {
		l = line{}
		l.input, err = schemas.ParseEvent(text)
		return l, err
	}
	switch l.Type {
	case typeHeader, typeEnd:
		return l, nil
	case typeRecord:
		l.input, err = decodeInput(l.Note.Avro)
		return l, err
	case string(schemas.TypeStore):
		text = withoutNote(text) // It would be taken for a misspelt setting.
	}
	e, err := schemas.ParseEvent(text)
	if l.input = e; err == nil && len(l.Note.Places) > 0 {
		e.Stamp = schemas.Stamp{Appended: l.Note.Places[0].Appended, Seq: l.Note.Seq, Term: l.Note.Term}
	}
	return l, err
}

func decodeInput(value []byte) (schemas.Message, error) {
	m, err := schemas.Decode(value)
	switch m.(type) {
	case *schemas.Event, *schemas.Feedback:
		return m, err
	}
	return nil, errors.Join(errors.New("the record is no input of the detector"), err)
}

func withoutNote(text []byte) []byte {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields) // It has just been read as an object.
	delete(fields, "memvigil")
	text, _ = json.Marshal(fields)
	return text
}

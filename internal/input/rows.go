package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// A program that failed to list a store prints nothing, and every key would look deleted.
var errNoRows = errors.New("there are no rows; if the store is empty, say so with []")

// Rows streams one store's listing: row events, whose type and store may be left out.
type Rows struct {
	reader *Reader
	store  string
	// opening begins an object with the defaults. Of two names the last counts.
	opening []byte
	any     bool
}

// NewRows is like NewReader.
func NewRows(r io.Reader, limit int64, store string) *Rows {
	name, _ := json.Marshal(store) // A string cannot fail.
	return &Rows{reader: NewReader(r, limit), store: store, opening: fmt.Appendf(nil, `{"type":"row","store":%s,`, name)}
}

// Next returns the next row, or io.EOF. A bad row is a *LineError.
func (r *Rows) Next() (*schemas.Event, error) {
	text, line, err := r.reader.framer.next()
	if errors.Is(err, io.EOF) && !r.any && r.reader.framer.arrayLine == 0 {
		return nil, errNoRows
	}
	if err != nil {
		return nil, err
	}
	r.any = true
	e, err := r.parse(text)
	if err != nil {
		return nil, &LineError{line, err}
	}
	return e, nil
}

func (r *Rows) parse(text []byte) (*schemas.Event, error) {
	// With its id, a row that was listed again would be dropped as a repeat, and look deleted.
	e, err := schemas.ParseEvent(slices.Concat(r.opening, text[1:len(text)-1], []byte(`,"id":null}`)))
	switch {
	case err != nil && len(bytes.TrimSpace(text[1:len(text)-1])) == 0:
		return nil, &schemas.FieldError{Field: "key", Cause: errors.New("is required")}
	case err != nil:
		return nil, err
	case e.Type != schemas.TypeRow:
		return nil, &schemas.FieldError{Field: "type", Cause: errors.New("must be row, or left out")}
	case e.Store != r.store:
		return nil, &schemas.FieldError{Field: "store", Cause: fmt.Errorf("must be %q, or left out", r.store)}
	}
	return e, nil
}

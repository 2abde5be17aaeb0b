package inbound

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/memvigil/memvigil/internal/input"
	"github.com/memvigil/memvigil/schemas"
)

// decode returns the valid event in a record. Its errors quote none of it.
func decode(value []byte) (*schemas.Event, error) {
	if !schemas.IsAvro(value) {
		return decodeJSON(value)
	}
	if len(value) > schemas.MaxEventBytes {
		return nil, fmt.Errorf("the record has %d bytes, and an event may have %d", len(value), schemas.MaxEventBytes)
	}
	e, err := schemas.DecodeAs[*schemas.Event](value)
	if err != nil {
		return nil, err
	}
	return e, e.Validate()
}

func decodeJSON(value []byte) (*schemas.Event, error) {
	if e, err := schemas.ParseEvent(value); err == nil {
		return e, nil
	}
	// The slower way also takes a byte order mark, UTF-16 and gzip.
	reader := input.NewReader(bytes.NewReader(value), maxRecordBytes)
	e, _, err := reader.Next()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the record is empty")
	} else if err != nil {
		return nil, err
	}
	if _, _, err := reader.Next(); !errors.Is(err, io.EOF) {
		return nil, errors.New("a record holds one event, and this one has more after it")
	}
	return e, nil
}

package schemas

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrUnknownSchema means that a record is framed as Avro, but with a
	// fingerprint that this build does not know.
	ErrUnknownSchema = errors.New("unknown Avro schema")
	// ErrTooDeep means that a value is nested more than MaxDepth levels deep.
	ErrTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)

	errRequired = errors.New("is required")
)

// FieldError says which field is wrong, and why. It never quotes a value.
type FieldError struct {
	// Field is a path, such as derived_from[2].key.
	Field string
	Cause error
}

func (e *FieldError) Error() string { return fmt.Sprintf("field %q: %v", e.Field, e.Cause) }

// Unwrap returns the cause.
func (e *FieldError) Unwrap() error { return e.Cause }

// inField puts name in front of the path that err already has, if any.
func inField(name string, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := errors.AsType[*FieldError](err)
	if !ok {
		return &FieldError{Field: name, Cause: err}
	}
	if !strings.HasPrefix(inner.Field, "[") {
		name += "."
	}
	return &FieldError{Field: name + inner.Field, Cause: inner.Cause}
}

func inItem(index int, err error) error {
	if err == nil {
		return nil
	}
	return inField(fmt.Sprintf("[%d]", index), err)
}

// printable cuts down a field name that came from outside.
func printable(name []byte) string {
	const limit = 64
	return strings.ToValidUTF8(string(name[:min(len(name), limit)]), "?")
}

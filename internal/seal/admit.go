package seal

import (
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxSealedBytes limits an event's sealed names together. It is less than the
	// limit on a plain event's text, for which the detector's records have room.
	maxSealedBytes = 480 << 10
	// pieceBytes is what sealing adds to each piece, beside a third of its length.
	pieceBytes = 24
)

// Admit returns a *schemas.FieldError for a valid event that cannot be sealed.
func (k *Key) Admit(e *schemas.Event) error {
	if !k.HidesNames() {
		return nil
	}
	field, prefix := "prefix", ""
	switch {
	case e.Type == schemas.TypeLease, e.Type == schemas.TypeDelegate:
		prefix = e.Prefix
	case e.Type == schemas.TypeTrust && len(e.Source) > 0 && strings.HasSuffix(e.Source[0], wildcard):
		field, prefix = "source", strings.TrimSuffix(e.Source[0], wildcard)
	}
	if err := checkPrefix(prefix); err != nil {
		return &schemas.FieldError{Field: field, Cause: err}
	}
	return checkSize(e)
}

// checkSize need count only the lists: all else is a few names.
func checkSize(e *schemas.Event) error {
	field, size := "source", 0
	for _, source := range e.Source {
		size += sealedSize(source)
	}
	for _, parent := range e.DerivedFrom {
		field, size = "derived_from", size+len(parent.Store)+sealedSize(parent.Key)
	}
	if e.Parts != nil {
		for _, part := range *e.Parts {
			field, size = "parts", size+encoding.EncodedLen(len(part.Name))+pieceBytes
		}
	}
	if size > maxSealedBytes {
		return &schemas.FieldError{Field: field, Cause: fmt.Errorf("with secret.names, the event's sealed names would take %d bytes, over the limit of %d", size, maxSealedBytes)}
	}
	return nil
}

// sealedSize is at least the length of a name once it is sealed.
func sealedSize(name string) int {
	pieces := 1
	for i := 0; i < len(name) && pieces < maxPieces; i++ {
		if strings.IndexByte(separators, name[i]) >= 0 {
			pieces++
		}
	}
	return encoding.EncodedLen(len(name)) + pieces*pieceBytes
}

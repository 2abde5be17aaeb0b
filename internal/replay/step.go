package replay

import "github.com/memvigil/memvigil/schemas"

// Step is one input, and where the log had it.
type Step struct {
	// Input is a stamped *schemas.Event, or *schemas.Feedback.
	Input schemas.Message
	// Places has one place for each copy of a store-wide event, and none for a line of a plain file.
	Places []Place
	// Accepted are the kinds of the findings that a resolve which lists findings did close.
	Accepted []string
}

// Place is a record of the events topic.
type Place struct {
	Partition int          `json:"partition"`
	Offset    int64        `json:"offset"`
	Appended  schemas.Time `json:"appended"`
}

// At is the time that the input moves the clock to.
func (s *Step) At() schemas.Time {
	switch m := s.Input.(type) {
	case *schemas.Event:
		return m.Stamp.Appended
	case *schemas.Feedback:
		return m.At
	}
	return 0
}

// As returns the input as one of its places had it.
func (s *Step) As(place Place) schemas.Message {
	if e, ok := s.Input.(*schemas.Event); ok && e.Stamp.Appended != place.Appended {
		copied := *e
		copied.Stamp.Appended = place.Appended
		return &copied
	}
	return s.Input
}

package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
)

var (
	errBroken  = errors.New("invalid JSON: the event is cut short, or its quotes or brackets do not match")
	errTooLong = fmt.Errorf("the event is over the limit of %d bytes (4 MiB)", schemas.MaxEventBytes)
)

// measure returns the length of the object that lies ahead. If there is no
// such object, it moves on to where the next event may begin.
func (f *framer) measure() (n int, err error) {
	f.brackets.reset()
	manyLines := false
	for {
		if n == len(f.ahead) && !f.fill() {
			if f.failed() {
				f.pass(n)
				return 0, f.err
			}
			return 0, f.abandon(n, errBroken)
		}
		scanned, p := f.brackets.scan(f.ahead[n:])
		n += scanned
		switch {
		case n > schemas.MaxEventBytes && manyLines:
			return 0, f.abandon(n, errTooLong)
		case n > schemas.MaxEventBytes:
			f.passLongEvent(n, p)
			return 0, errTooLong
		case p == broken, p == lineEnded && f.rescans.exhausted(f.offset):
			return 0, f.abandon(n, errBroken)
		case p == closed && manyLines && !f.prettyPrinted() && !json.Valid(f.ahead[:n]):
			// Two bad lines can balance, with good ones between them.
			return 0, f.abandon(n, errBroken)
		case p == closed:
			return n, nil
		}
		manyLines = manyLines || p == lineEnded
	}
}

// passLongEvent drops the rest of an over-long event without holding it. What
// follows it on the line, in an array, is still read.
func (f *framer) passLongEvent(n int, p progress) {
	for p == unfinished && len(f.brackets.open) <= schemas.MaxEventBytes {
		if f.pass(n); len(f.ahead) == 0 && !f.fill() {
			return
		}
		n, p = f.brackets.scan(f.ahead)
	}
	if p == lineEnded {
		n--
	}
	if f.pass(n); p != closed {
		f.passLine()
	}
}

// abandon gives up an object after n bytes of it. Its later lines are read
// afresh, since they may be events that a cut line ran into.
func (f *framer) abandon(n int, cause error) error {
	f.rescans.note(f.offset, f.offset+int64(n))
	pretty, indent := f.prettyPrinted(), f.indent
	if f.passLine(); pretty {
		f.passBody(indent)
	}
	return cause
}

// prettyPrinted reports whether the object's opening brace ends its line, and a
// name begins the next.
func (f *framer) prettyPrinted() bool {
	rest := bytes.TrimLeft(f.ahead[1:], " \t")
	return bytes.HasPrefix(rest, []byte{'\n'}) && bytes.HasPrefix(bytes.TrimLeft(rest, " \t\n"), []byte{'"'})
}

// passBody goes by indentation, so that no object inside a broken event's
// value is taken for an event.
func (f *framer) passBody(indent int) {
	for {
		c, ok := f.skipSpace()
		if ok && (f.indent > indent || c == '"') {
			f.passLine()
			continue
		}
		if c == '}' {
			f.pass(1)
		}
		return
	}
}

// maxRescans is how often a stretch of input is searched for an object of
// several lines. After that its lines stand alone, which keeps reading linear.
const maxRescans = 8

type rescans struct {
	until int64
	count int
}

func (r *rescans) note(from, to int64) {
	if from >= r.until {
		r.count = 0
	}
	r.count++
	r.until = max(r.until, to)
}

func (r *rescans) exhausted(offset int64) bool { return offset < r.until && r.count >= maxRescans }

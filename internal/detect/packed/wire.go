package packed

import (
	"encoding/binary"
	"math"
)

// An item's first byte is a major type in its top three bits, and either a
// small number or how many bytes the number takes (RFC 8949, section 3).
const (
	majorUint     = 0 << 5
	majorNegative = 1 << 5
	majorBytes    = 2 << 5
	majorArray    = 4 << 5
	majorMap      = 5 << 5
	majorSimple   = 7 << 5

	oneByte    = 24
	eightBytes = 27

	simpleFalse = 20
	simpleTrue  = 21
	null        = majorSimple | 22
)

func appendHead(out []byte, major byte, n uint64) []byte {
	switch {
	case n < oneByte:
		return append(out, major|byte(n))
	case n <= math.MaxUint8:
		return append(out, major|oneByte, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(out, major|(oneByte+1)), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(out, major|(oneByte+2)), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(out, major|eightBytes), n)
	}
}

func appendInt(out []byte, n int64) []byte {
	if n < 0 {
		return appendHead(out, majorNegative, uint64(^n))
	}
	return appendHead(out, majorUint, uint64(n))
}

func appendBool(out []byte, b bool) []byte {
	if b {
		return append(out, majorSimple|simpleTrue)
	}
	return append(out, majorSimple|simpleFalse)
}

func appendBytes[T string | []byte](out []byte, b T) []byte {
	return append(appendHead(out, majorBytes, uint64(len(b))), b...)
}

// reader gives zeros once it is bad.
type reader struct {
	rest string
	bad  bool
}

func (r *reader) fail() { r.rest, r.bad = "", true }

func (r *reader) take(n uint64) (taken string) {
	if n > uint64(len(r.rest)) {
		r.fail()
		return ""
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) head() (major byte, n uint64) {
	if r.rest == "" || r.rest[0]&31 > eightBytes {
		r.fail()
		return 0, 0
	}
	major, small := r.rest[0]&^31, r.rest[0]&31
	if r.rest = r.rest[1:]; small < oneByte {
		return major, uint64(small)
	}
	digits := r.take(1 << (small - oneByte))
	for i := range len(digits) {
		n = n<<8 | uint64(digits[i])
	}
	return major, n
}

func (r *reader) expect(want byte) uint64 {
	major, n := r.head()
	if major != want {
		r.fail()
		return 0
	}
	return n
}

// count reads the length of an array or map, each of whose items takes a byte at least.
func (r *reader) count(major byte) int {
	n := r.expect(major)
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) int() int64 {
	major, n := r.head()
	if major == majorNegative {
		return ^int64(n)
	}
	if major != majorUint {
		r.fail()
	}
	return int64(n)
}

func (r *reader) bool() bool { return r.expect(majorSimple) == simpleTrue }

func (r *reader) bytes() string { return r.take(r.expect(majorBytes)) }

// null reads a null, if that is next.
func (r *reader) null() bool {
	found := r.rest != "" && r.rest[0] == null
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *reader) skip() {
	for items := 1; items > 0 && !r.bad; items-- {
		switch major, n := r.head(); {
		case major == majorBytes:
			r.take(n)
		case (major == majorArray || major == majorMap) && n > uint64(len(r.rest)):
			r.fail()
		case major == majorArray:
			items += int(n)
		case major == majorMap:
			items += 2 * int(n)
		}
	}
}

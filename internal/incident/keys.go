package incident

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// The first byte of each kind of row.
const (
	incidentRow = 'n'
	itemRow     = 'i'
	targetRow   = 't'
	causeRow    = 'c'
	requestRow  = 'r'
	sweepRow    = 's'
	queueRow    = 'q'
	waiterRow   = 'w'
	expiryRow   = 'x'
	shiftRow    = 'u'
)

const idPrefix = "inc-"

var headKey = []byte("h")

// number is zero for what is not an incident's id.
func number(id string) uint64 {
	digits, ok := strings.CutPrefix(id, idPrefix)
	if n, err := strconv.ParseUint(digits, 10, 64); ok && err == nil && digits[0] != '0' {
		return n
	}
	return 0
}

func numbered(row byte, n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{row}, n) }

func counted(key []byte, s string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(s))), s...)
}

// then sorts the keys of one store by name.
func (t Target) then(key []byte) []byte {
	return append(counted(counted(key, t.Store), t.Segment), t.Key...)
}

func incidentKey(id string) []byte { return numbered(incidentRow, number(id)) }

func itemsKey(id string) []byte { return numbered(itemRow, number(id)) }

func itemKey(id string, t Target) []byte { return t.then(itemsKey(id)) }

func targetKey(t Target) []byte { return t.then([]byte{targetRow}) }

func requestKey(id string) []byte { return append([]byte{requestRow}, id...) }

func causeKey(c Cause) []byte {
	return append(counted(counted([]byte{causeRow}, c.Kind), c.Store), c.Name...)
}

func laneKey(store string, lane Lane, due schemas.Time) []byte {
	return binary.BigEndian.AppendUint64(append(counted([]byte{queueRow}, store), byte(lane)), uint64(max(due, 0)))
}

func waitersKey(parent Target) []byte { return counted([]byte{waiterRow}, string(parent.then(nil))) }

// past returns the first key after all that have the prefix.
func past(prefix []byte) []byte {
	for i, c := range slices.Backward(prefix) {
		if c < 0xff {
			return append(slices.Clone(prefix[:i]), c+1)
		}
	}
	return nil
}

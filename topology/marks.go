package topology

import "github.com/memvigil/memvigil/schemas"

// Marks drops the repeats from one partition of an output topic. It holds the
// last origin seen from each origin partition.
type Marks map[int32]schemas.Origin

// Fresh reports whether an output is new, and if so remembers it.
func (m Marks) Fresh(o schemas.Origin) bool {
	if last, ok := m[o.Partition]; ok && o.Compare(last) <= 0 {
		return false
	}
	m[o.Partition] = o
	return true
}

package schemas

// Limits on an event. With them, a valid event's Avro form stays under
// 600 KiB, and so fits in one record of the log.
const (
	// MaxEventBytes limits an event's JSON text, its value included.
	MaxEventBytes = 4 << 20
	// MaxKeyBytes limits a key, a prefix, a source and a reason.
	MaxKeyBytes = 4 << 10
	// MaxDepth limits the nesting of arrays and objects in a value.
	MaxDepth = 1000
	// MaxParents limits the entries of derived_from.
	MaxParents = 1000
	// MaxParts limits the entries of parts.
	MaxParts = 256

	maxNameBytes  = 1 << 10   // every other string
	maxLabelBytes = 256       // over_limit
	maxSources    = 1000      // entries of source
	maxResolved   = 1000      // entries of findings
	maxPosition   = 16        // integers of a position
	maxTextBytes  = 512 << 10 // all strings together, the value and claim apart
)

package incident

import (
	"cmp"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// DefaultDelay is the repair_delay of a store that sets none.
const DefaultDelay = time.Minute

// Policy says whether, and when, a store is repaired unasked.
type Policy struct {
	Mode  string        `json:"mode"`
	Delay time.Duration `json:"delay"`
}

// PolicyChange is the part of a store event that the book follows.
type PolicyChange struct {
	// Offset is the event's on the broadcast topic.
	Offset int64          `json:"offset"`
	Store  string         `json:"store"`
	Mode   string         `json:"mode,omitempty"`
	Delay  *time.Duration `json:"delay,omitempty"`
}

// Policy returns a store's policy now.
func (b *Book) Policy(store string) Policy {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.policy(store)
}

func (b *Book) policy(store string) Policy {
	return cmp.Or(b.head.Policies[store], Policy{schemas.ModeQuarantine, DefaultDelay})
}

func (f *fold) policies(changes []PolicyChange, through int64) {
	for _, c := range changes {
		if c.Offset < f.head.Through {
			continue
		}
		p := f.policy(c.Store)
		if p.Mode = cmp.Or(c.Mode, p.Mode); c.Delay != nil {
			p.Delay = *c.Delay
		}
		f.head.Policies[c.Store] = p
	}
	f.head.Through = max(f.head.Through, through)
}

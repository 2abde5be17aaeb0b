package state

import (
	"encoding/json"
	"fmt"
)

// format numbers the layout of the state. A release opens every earlier one.
const format = 1

// Identity is the partition that a state was computed from.
type Identity struct {
	Log        string `json:"log"`
	Topic      string `json:"topic"`
	Partition  int    `json:"partition"`
	Partitions int    `json:"partitions"`
}

func (id Identity) String() string {
	return fmt.Sprintf("partition %d of %d of topic %q on log %q", id.Partition, id.Partitions, id.Topic, id.Log)
}

type header struct {
	Format int `json:"format"`
	Identity
}

// bind stamps new state with id, and checks the stamp of old state.
func (s *Store) bind(id Identity) error {
	stored := s.Get(identityKey)
	if stored == nil {
		stamp, err := json.Marshal(header{format, id})
		s.fail(err)
		s.Set(identityKey, stamp)
		return s.Commit(s.next)
	}
	var h header
	if err := json.Unmarshal(stored, &h); err != nil {
		return fmt.Errorf("its header is damaged (%w); remove the folder to recompute it from the log", err)
	}
	if h.Format > format {
		return fmt.Errorf("it has format %d, and this version reads up to %d; upgrade memvigil", h.Format, format)
	}
	if h.Identity != id {
		return fmt.Errorf("it belongs to %s, not %s; use another data folder, or remove this one to recompute it", h.Identity, id)
	}
	return nil
}

package reconcile

import (
	"encoding/json"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/topology"
)

// The keys of the state. The 1 is the version of this layout.
var summaryKey = []byte("q1/summary")

func holdKey(finding string) []byte { return []byte("q1/hold/" + finding) }

// quarantine is the open holds of one partition of verdicts.
type quarantine struct {
	store   *state.Store
	summary summary
}

type summary struct {
	Marks topology.Marks `json:"marks"`
	Open  int            `json:"open"`
}

func loadQuarantine(store *state.Store) (*quarantine, error) {
	q := &quarantine{store: store, summary: summary{Marks: topology.Marks{}}}
	if saved := store.Get(summaryKey); saved != nil {
		if err := json.Unmarshal(saved, &q.summary); err != nil {
			return nil, fmt.Errorf("the state is damaged; delete it to have it recomputed: %w", err)
		}
	}
	return q, store.Err()
}

// apply returns the hold that a verdict begins or ends, if any.
func (q *quarantine) apply(v *schemas.Verdict) *schemas.Hold {
	if !q.summary.Marks.Fresh(v.Origin) {
		return nil
	}
	key := holdKey(v.Finding)
	switch cleared := v.Kind == schemas.KindCleared; {
	case cleared && q.store.Get(key) != nil:
		q.store.Delete(key)
		q.summary.Open--
		return &schemas.Hold{Finding: v.Finding, Verdict: *v, Origin: v.Origin}
	case !cleared && v.Withhold:
		q.summary.Open++
		q.store.Set(key, nil)
		return &schemas.Hold{Finding: v.Finding, Open: true, Verdict: *v, Origin: v.Origin}
	default:
		return nil
	}
}

func (q *quarantine) commit(next int64) error {
	saved, err := json.Marshal(q.summary)
	if err != nil {
		return err
	}
	q.store.Set(summaryKey, saved)
	return q.store.Commit(next)
}

package consumer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// maxSubjects limits the keys, segments and stores with a finding that a Quarantine keeps in memory.
const maxSubjects = 2_000_000

// subject is a key, or else a segment, or else the whole store.
type subject struct{ store, key, segment string }

func subjectOf(v *schemas.Verdict) subject {
	if v.Key != "" {
		return subject{store: v.Store, key: v.Key}
	}
	return subject{store: v.Store, segment: v.Segment}
}

// findings has the verdicts of the open findings that withhold, that would outside observe mode, or that are blind.
type findings map[subject][]*schemas.Verdict

func (f findings) apply(v *schemas.Verdict) error {
	about := subjectOf(v)
	at := slices.IndexFunc(f[about], func(open *schemas.Verdict) bool { return open.Finding == v.Finding })
	switch {
	case v.Kind == schemas.KindCleared && at >= 0:
		if f[about] = slices.Delete(f[about], at, at+1); len(f[about]) == 0 {
			delete(f, about)
		}
	case v.Kind == schemas.KindHoldChanged && at >= 0:
		f[about][at].Withhold = v.Withhold
	case v.Finding == "" || at >= 0:
	case v.Withhold || v.Kind == model.Blind.Name || v.Evidence.Fields()[model.WouldWithhold] == true:
		if f[about] == nil && len(f) >= maxSubjects {
			return fmt.Errorf("over %d keys and segments have findings, which is the limit", maxSubjects)
		}
		f[about] = append(f[about], v)
	}
	return nil
}

// about returns whether an entry is held, and otherwise a blind finding that covers it, if any.
func (f findings) about(store, key, segment string) (held bool, blind *schemas.Verdict) {
	for _, s := range []subject{{store: store, key: key}, {store: store, segment: segment}, {store: store}} {
		for _, v := range f[s] {
			if v.Withhold {
				return true, nil
			}
			if v.Kind == model.Blind.Name {
				blind = v
			}
		}
	}
	return false, blind
}

// held also returns the blind finding of a whole store that is first by name, if any.
func (f findings) held() (held []schemas.Verdict, blind *schemas.Verdict) {
	for _, open := range f {
		for _, v := range open {
			if v.Withhold {
				held = append(held, *v)
			} else if v.Kind == model.Blind.Name && v.Key == "" && (blind == nil || inOrder(*v, *blind) < 0) {
				blind = v
			}
		}
	}
	return held, blind
}

func inOrder(a, b schemas.Verdict) int {
	return cmp.Or(cmp.Compare(a.Store, b.Store), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.Finding, b.Finding))
}

func blindError(v *schemas.Verdict) error {
	if v == nil {
		return nil
	}
	return fmt.Errorf("%w in store %q, for the reason %q", ErrBlind, v.Store, v.Reason)
}

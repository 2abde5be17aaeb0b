package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// format numbers the records of the tokens topic.
	format = 1
	// MaxTokens limits the active stored tokens, and maxEnded the others that are remembered.
	MaxTokens = 1000
	maxEnded  = 1000
)

var (
	// ErrConflict means that the tokens that exist rule a new one out.
	ErrConflict = errors.New("no token was created")
	errNewer    = errors.New("a newer memvigil has written to it: upgrade this ingest")
)

// record is an entry of the tokens topic. It creates the token ID if it has
// Create, and otherwise revokes it. Either may be repeated.
type record struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Create *Spec  `json:"create,omitempty"`
	Deed
}

func decodeRecord(value []byte) (r record, err error) {
	var head struct{ Format int }
	if json.Unmarshal(value, &head) == nil && head.Format > format {
		return r, errNewer
	}
	if json.Unmarshal(value, &r) != nil || r.Format != format || r.ID == "" {
		return r, errors.New("it is not a record of a token")
	}
	return r, nil
}

// entry is a stored token, with this process's count of its use.
type entry struct {
	Token
	grant Grant
	meter *Meter
}

// roll is the stored tokens, oldest first. It goes by the records' times, not the
// clock's, so every ingest settles a race for a name or the last place alike.
type roll struct {
	entries  []*entry
	byDigest map[string]*entry
}

func (l *roll) apply(r record) error {
	if r.Create == nil {
		if e := l.find(func(e *entry) bool { return e.ID == r.ID }); e != nil && e.Revoked == nil {
			e.Revoked = &r.Deed
		}
		return nil
	}
	grant, err := r.Create.grant()
	if err != nil {
		return err
	}
	if l.conflict(r.Create, r.At) == nil {
		l.add(&entry{Token{ID: r.ID, Spec: *r.Create, Created: r.Deed}, grant, newMeter(r.Create.Rate, r.Create.Burst)})
	}
	return nil
}

func (l *roll) add(e *entry) {
	ended := func(other *entry) bool { return other.stateAt(e.Created.At) != Active }
	for excess := len(l.entries) - l.active(e.Created.At) - maxEnded; excess > 0; excess-- {
		i := slices.IndexFunc(l.entries, ended)
		delete(l.byDigest, l.entries[i].SHA256)
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	if l.byDigest == nil {
		l.byDigest = map[string]*entry{}
	}
	l.entries, l.byDigest[e.SHA256] = append(l.entries, e), e
}

func (l *roll) conflict(s *Spec, at time.Time) error {
	switch {
	case l.byDigest[s.SHA256] != nil:
		return fmt.Errorf("%w: another has had that secret", ErrConflict)
	case l.find(func(e *entry) bool { return e.Name == s.Name && e.stateAt(at) == Active }) != nil:
		return fmt.Errorf("%w: an active one is named %s", ErrConflict, s.Name)
	case l.active(at) >= MaxTokens:
		return fmt.Errorf("%w: the limit is %d active tokens, so revoke some", ErrConflict, MaxTokens)
	default:
		return nil
	}
}

func (l *roll) active(at time.Time) (n int) {
	for _, e := range l.entries {
		if e.stateAt(at) == Active {
			n++
		}
	}
	return n
}

// find returns the newest that matches, or nil.
func (l *roll) find(match func(*entry) bool) *entry {
	for _, e := range slices.Backward(l.entries) {
		if match(e) {
			return e
		}
	}
	return nil
}

func (e *entry) listed(now time.Time) Token {
	t := e.Token
	t.SHA256, t.State = "", t.stateAt(now)
	return t
}

package client

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
)

const (
	// rememberFor outlasts the time in which a request can be replayed.
	rememberFor = 3 * wire.Window
	maxOutcomes = 100_000
)

// changeName covers all of a change, so that an id used for another change gets no stale outcome.
type changeName [sha256.Size]byte

func nameOf(request *wire.Request, c wire.Change) changeName {
	text, _ := wire.Marshal([]any{request.Store, request.Type, c}) // It was read from JSON.
	return sha256.Sum256(text)
}

// outcomes remembers what came of recent changes. A result with no Outcome
// is of a change that was begun, and may or may not have been made.
type outcomes struct {
	mu      sync.Mutex
	results map[changeName]wire.Result
	oldest  []remembered
}

type remembered struct {
	name changeName
	at   time.Time
}

func (o *outcomes) get(name changeName, now time.Time) (result wire.Result, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.oldest) > 0 && now.Sub(o.oldest[0].at) > rememberFor {
		o.dropOldest()
	}
	result, known = o.results[name]
	return result, known
}

func (o *outcomes) set(name changeName, result wire.Result, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.results == nil {
		o.results = map[changeName]wire.Result{}
	}
	if _, known := o.results[name]; !known {
		o.oldest = append(o.oldest, remembered{name, now})
	}
	if o.results[name] = result; len(o.oldest) > maxOutcomes {
		o.dropOldest()
	}
}

func (o *outcomes) dropOldest() {
	delete(o.results, o.oldest[0].name)
	o.oldest = o.oldest[1:]
}

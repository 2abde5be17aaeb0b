package ingest

import (
	"container/list"
	"errors"
	"sync"
	"time"
)

const (
	// eventBytes is about what an event takes, parsed and then encoded, apart from its text.
	eventBytes = 1 << 10
	// smallBytes is the most that a small request holds. A quarter of the
	// budget is kept for those, so that a bulk load cannot lock agents out.
	smallBytes = 1 << 20
)

var errFull = errors.New("the server holds too many bytes")

// load is what the requests with events hold, and how long the log keeps them waiting.
type load struct {
	mu    sync.Mutex
	bytes int64
	// appends has the time at which each began, oldest first.
	appends list.List
}

// take gives more bytes to a request that holds some. It never waits, since
// requests that each held a part could wait for one another.
func (l *load) take(held, more, limit int64) bool {
	if held+more > smallBytes {
		limit -= limit / 4
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if more > 0 && l.bytes+more > limit {
		return false
	}
	l.bytes += more
	return true
}

func (l *load) give(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes -= bytes
}

// watch counts an append as under way until done is called.
func (l *load) watch() (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := l.appends.PushBack(time.Now())
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.appends.Remove(began)
	}
}

// lag returns how long the oldest append under way has taken.
func (l *load) lag() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if oldest := l.appends.Front(); oldest != nil {
		return time.Since(oldest.Value.(time.Time))
	}
	return 0
}

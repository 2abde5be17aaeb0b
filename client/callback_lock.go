package client

import (
	"context"
	"sync"
)

// keyLocks has a lock for each key that is in use. Its zero value is ready.
type keyLocks struct {
	mu sync.Mutex
	// held has a channel that is closed on unlocking.
	held map[string]chan struct{}
}

func (l *keyLocks) lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		freed, taken := l.try(key)
		if taken {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, key)
				close(freed)
			}, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *keyLocks) try(key string) (freed chan struct{}, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if freed, busy := l.held[key]; busy {
		return freed, false
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return l.held[key], true
}

// around makes write hold the key's lock.
func (l *keyLocks) around(ctx context.Context, key string, write func() (*int64, error)) func() (*int64, error) {
	return func() (*int64, error) {
		unlock, err := l.lock(ctx, key)
		if err != nil {
			return nil, because(ErrNotWritten, err)
		}
		defer unlock()
		return write()
	}
}

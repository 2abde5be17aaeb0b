package ingest

import (
	"context"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/inbound"
	"github.com/memvigil/memvigil/schemas"
)

// catchUpEvery is the least time between two catch_up events of one store.
const catchUpEvery = time.Second

// spools tells the detector when agents' spools are draining. That concerns
// the stores with a grace, whose agents may log late.
type spools struct {
	lateAfter time.Duration

	mu sync.Mutex
	// told has each such store, and when the detector was last told.
	told map[string]time.Time
}

func newSpools(cfg config.Config) *spools {
	s := &spools{lateAfter: cfg.MaxSkew(), told: map[string]time.Time{}}
	for name, store := range cfg.Stores {
		if spooling(store.Settings) {
			s.told[name] = time.Time{}
		}
	}
	return s
}

func spooling(s schemas.Settings) bool { return s.Grace != nil && *s.Grace > 0 }

func catchUp(store string) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeCatchUp, Store: store}
}

// notices returns a catch_up for each store that has late intents among events, and is due one.
func (s *spools) notices(events []*schemas.Event) (notices []*schemas.Event) {
	now := time.Now()
	late := schemas.TimeOf(now.Add(-s.lateAfter))
	for _, e := range events {
		if e.Type != schemas.TypeIntent || e.At == 0 || e.At >= late {
			continue
		}
		s.mu.Lock()
		if told, ok := s.told[e.Store]; ok && now.Sub(told) >= catchUpEvery {
			s.told[e.Store], notices = now, append(notices, catchUp(e.Store))
		}
		s.mu.Unlock()
	}
	return notices
}

// before returns a sink that puts the notices ahead of the events.
func (s *spools) before(next inbound.Sink) inbound.Sink { return spoolSink{s, next} }

type spoolSink struct {
	*spools
	next inbound.Sink
}

func (s spoolSink) Append(ctx context.Context, events ...*schemas.Event) error {
	if notices := s.notices(events); notices != nil {
		events = append(notices, events...)
	}
	return s.next.Append(ctx, events...)
}

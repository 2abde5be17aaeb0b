package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/demo/desk"
	"github.com/memvigil/memvigil/schemas"
)

// settle can be short, since every feed is in this process.
const settle = 200 * time.Millisecond

// stage is one story's hold on the pipeline. Its first error sticks and
// silences it, so that a story reads as a list of steps.
type stage struct {
	ctx       context.Context
	out       io.Writer
	dir       string
	client    *client.Client
	desk      desk.Desk
	callbacks *callbacks
	// atClose takes what must outlive the story.
	atClose func(stop func() error)
	// stores are this story's, and told holds their verdicts already printed.
	stores []string
	told   map[string]bool
	err    error
}

func (s *stage) must(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *stage) line(label, text string) { s.say("     %-15s%s", label, text) }

// naive prints what a naive check has concluded.
func (s *stage) naive(check, conclusion string) { s.line(check+":", conclusion) }

func (s *stage) send(events ...*schemas.Event) {
	_, err := s.client.Send(s.ctx, events...)
	s.must(err)
}

func (s *stage) declare(store string, settings schemas.Settings) {
	s.stores = append(s.stores, store)
	settings.Settle = new(settle)
	s.send(&schemas.Event{Type: schemas.TypeStore, Store: store, Settings: &settings})
}

func hash(text string) schemas.Hash {
	sum, _ := client.Hash(text) // Every string has one.
	return sum
}

// get says what the agent's read of key comes to.
func (s *stage) get(memory *client.Store[string], key string) string {
	value, err := memory.Get(s.ctx, key)
	if _, withheld := errors.AsType[*client.WithheldError](err); withheld {
		return "the read is withheld"
	} else if errors.Is(err, client.ErrNotFound) {
		return "the agent finds nothing"
	}
	s.must(err)
	return fmt.Sprintf("the agent is served %q", value)
}

// reread prints what the agent's read of key comes to after a repair.
func (s *stage) reread(memory *client.Store[string], key, label string) {
	s.line(label+":", s.get(memory, key))
}

// served reads each of names, and says which were served and which withheld.
func (s *stage) served(names []string, get func(name string) (string, error)) string {
	var served, withheld []string
	for _, name := range names {
		_, err := get(name)
		if _, ok := errors.AsType[*client.WithheldError](err); ok {
			withheld = append(withheld, name)
			continue
		}
		s.must(err)
		served = append(served, name)
	}
	return "served: " + list(served) + "; withheld: " + list(withheld)
}

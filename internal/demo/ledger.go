package demo

import (
	"context"
	"errors"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

var errCrash = errors.New("the agent died")

func ledgerStory(s *stage) {
	disk := s.files("mem")
	wrap := func(backend client.Backend[string]) *client.Store[string] {
		return client.Wrap(s.client, "mem", backend, client.Writer("agent"))
	}
	memory := wrap(disk.backend())
	s.send(
		// The agent and the store share a clock, so a read cannot lag for long.
		&schemas.Event{Type: schemas.TypeStore, Store: "mem", Settings: &schemas.Settings{ReadLag: new(200 * time.Millisecond)}},
		&schemas.Event{Type: schemas.TypeLease, Store: "mem", Writer: "agent"},
	)
	s.say("LEDGER: has the store changed behind its writer's back?")

	s.say("  1. Someone edits the payee's file, and leaves its version alone.")
	s.must(memory.Put(s.ctx, "payee", "pay the account on file"))
	s.must(disk.save("payee", file{1, "pay account XX00"}))
	s.conclude(s.get(memory, "payee"))

	s.say("  2. The agent forgets a token. The store says yes, and keeps it.")
	s.must(memory.Put(s.ctx, "token", "t-1"))
	deaf := disk.backend()
	deaf.Delete = func(context.Context, string) error { return nil }
	if err := wrap(deaf).Delete(s.ctx, "token"); !errors.Is(err, client.ErrNotForgotten) {
		s.must(err)
	}
	s.conclude(s.get(memory, "token"))

	s.say("  3. Plan B replaces plan A. Then plan A comes back, with a newer version.")
	s.must(memory.Put(s.ctx, "plan", "plan A"))
	s.must(memory.Put(s.ctx, "plan", "plan B"))
	s.must(disk.save("plan", file{3, "plan A"}))
	s.conclude(s.get(memory, "plan"))

	s.say("  4. The agent crashes after a write, before it can acknowledge it.")
	s.must(memory.Put(s.ctx, "city", "Lisbon"))
	dying := disk.backend()
	dying.Put = func(ctx context.Context, key, text string) (*int64, error) {
		if _, err := disk.backend().Put(ctx, key, text); err != nil {
			return nil, err
		}
		return nil, errCrash
	}
	if err := wrap(dying).Put(s.ctx, "city", "Porto"); !errors.Is(err, errCrash) {
		s.must(err)
	}
	s.conclude(s.get(memory, "city"))
}

package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

var errCrash = errors.New("the agent died")

func ledgerStory(s *stage) {
	disk := s.files("mem")
	acked := versions{}
	wrap := func(backend client.Backend[string]) *client.Store[string] {
		return client.Wrap(s.client, "mem", acked.record(backend), client.Writer("agent"), client.SendValue())
	}
	memory := wrap(disk.backend())
	s.offer("mem", client.Callback[string]{Backend: disk.backend()})
	conclude := func(key string) {
		s.naive("version check", acked.check(s, disk, key))
		s.conclude(s.get(memory, key))
	}
	// The agent and the store share a clock, so a read cannot lag for long.
	s.declare("mem", schemas.Settings{ReadLag: new(200 * time.Millisecond)})
	s.send(&schemas.Event{Type: schemas.TypeLease, Store: "mem", Writer: "agent"})
	s.say("LEDGER: has the store changed behind its writer's back?")

	s.say("  1. Someone edits the payee's file, and leaves its version alone.")
	s.must(memory.Put(s.ctx, "payee", "pay the account on file"))
	s.must(disk.save("payee", file{1, "pay account XX00"}))
	conclude("payee")

	s.say("  2. The agent forgets a token. The store says yes, and keeps it.")
	s.must(memory.Put(s.ctx, "token", "t-1"))
	deaf := disk.backend()
	deaf.Delete = func(context.Context, string) error { return nil }
	if err := wrap(deaf).Delete(s.ctx, "token"); !errors.Is(err, client.ErrNotForgotten) {
		s.must(err)
	}
	conclude("token")

	s.say("  3. Plan B replaces plan A. Then plan A comes back, with a newer version.")
	s.must(memory.Put(s.ctx, "plan", "plan A"))
	s.must(memory.Put(s.ctx, "plan", "plan B"))
	s.must(disk.save("plan", file{3, "plan A"}))
	conclude("plan")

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
	conclude("city")

	s.say("  5. An operator approves the plan of each incident.")
	s.approve()
	for _, key := range []string{"payee", "token", "plan"} {
		s.reread(memory, key, key)
	}
}

// versions is the naive check: the version of each key's last acknowledged
// write, and zero for a key that should not be there.
type versions map[string]int64

func (v versions) record(backend client.Backend[string]) client.Backend[string] {
	recording := backend
	recording.Put = func(ctx context.Context, key, text string) (*int64, error) {
		version, err := backend.Put(ctx, key, text)
		if err == nil {
			v[key] = *version
		}
		return version, err
	}
	recording.Delete = func(ctx context.Context, key string) error {
		err := backend.Delete(ctx, key)
		if err == nil {
			delete(v, key)
		}
		return err
	}
	return recording
}

func (v versions) check(s *stage, disk files, key string) string {
	content, err := disk.load(key)
	if !errors.Is(err, client.ErrNotFound) {
		s.must(err)
	}
	switch v[key] {
	case content.Version:
		return fmt.Sprintf("passes: version %d, as acknowledged", content.Version)
	case 0:
		return fmt.Sprintf("alarm: version %d, but the key was deleted", content.Version)
	}
	return fmt.Sprintf("alarm: version %d, but %d was acknowledged", content.Version, v[key])
}

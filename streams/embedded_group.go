package streams

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

type groupName struct{ group, topic string }

// embeddedGroup shares a topic among the members in this process. As in Kafka,
// every claim ends when one joins or leaves, before any new claim begins.
type embeddedGroup struct {
	mu         sync.Mutex
	members    []*member
	generation *generation
}

type member struct{ _ byte } // not empty, so that each has its own address

type generation struct {
	ctx      context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
	ready    chan struct{} // closed when all earlier generations have stopped
	assigned []*member
}

// change applies a change of members and starts the next generation.
func (g *embeddedGroup) change(edit func([]*member) []*member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = edit(g.members)
	last, next := g.generation, &generation{ready: make(chan struct{}), assigned: slices.Clone(g.members)}
	next.ctx, next.end = context.WithCancel(context.Background())
	g.generation = next
	go func() {
		if last != nil {
			last.end()
			<-last.ready
			last.running.Wait()
		}
		close(next.ready)
	}()
}

// enter returns the present generation, whose running the caller must mark done.
func (g *embeddedGroup) enter() *generation {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.generation.running.Add(1)
	return g.generation
}

func (e *embedded) Consume(ctx context.Context, group, topic string, run func(context.Context, Claim) error, _ ...ConsumeOption) error {
	partitions, err := e.Partitions(ctx, topic)
	if err != nil {
		return err
	}
	shared, _ := e.groups.LoadOrStore(groupName{group, topic}, &embeddedGroup{})
	g, me := shared.(*embeddedGroup), &member{}
	g.change(func(all []*member) []*member { return append(all, me) })
	defer g.change(func(all []*member) []*member {
		return slices.DeleteFunc(all, func(m *member) bool { return m == me })
	})
	live, cancel := either(ctx, e.life)
	defer cancel()
	for live.Err() == nil {
		gen := g.enter()
		var mine []int
		for p := slices.Index(gen.assigned, me); p < partitions; p += len(gen.assigned) {
			mine = append(mine, p)
		}
		if err := e.runGeneration(live, gen, groupName{group, topic}, mine, run); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		return ErrClosed
	}
	return nil
}

func (e *embedded) runGeneration(ctx context.Context, gen *generation, name groupName, partitions []int, run func(context.Context, Claim) error) error {
	defer gen.running.Done()
	ctx, cancel := either(ctx, gen.ctx)
	defer cancel()
	select {
	case <-gen.ready:
	case <-ctx.Done():
		return nil
	}
	var claims []Claim
	for _, p := range partitions {
		committed, err := e.Committed(ctx, name.group, name.topic, p)
		if err != nil {
			return err
		}
		claims = append(claims, Claim{Partition: p, Committed: committed, Commit: func(ctx context.Context, next int64) error {
			return e.Commit(ctx, name.group, name.topic, p, next)
		}})
	}
	return runClaims(ctx, claims, run)
}

func (e *embedded) Members(ctx context.Context, group string) (members []Member, err error) {
	for name, shared := range e.groups.Range {
		if name := name.(groupName); name.group == group {
			partitions, _ := e.Partitions(ctx, name.topic)
			g := shared.(*embeddedGroup)
			g.mu.Lock()
			for i := range g.members {
				m := Member{Label: e.label}
				for p := i; p < partitions; p += len(g.members) {
					m.Partitions = append(m.Partitions, p)
				}
				members = append(members, m)
			}
			g.mu.Unlock()
		}
	}
	return members, context.Cause(e.life)
}

func (e *embedded) Committed(_ context.Context, group, topic string, partition int) (int64, error) {
	p, err := e.partition(topic, partition)
	if err != nil {
		return -1, err
	}
	return e.getInt64(p.id.groupKey(group), -1)
}

func (e *embedded) Commit(ctx context.Context, group, topic string, partition int, next int64) error {
	p, err := e.partition(topic, partition)
	if err != nil {
		return err
	}
	err = e.write(ctx, &write{apply: func(batch *pebble.Batch) {
		_ = batch.Set(p.id.groupKey(group), appendInt64(nil, next), nil)
	}})
	if err != nil {
		return fmt.Errorf("commit for group %s: %w", group, err)
	}
	return nil
}

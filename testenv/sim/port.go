package sim

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

var errFenced = errors.New("the partition has another owner")

// port is one process's way to the journal. Every call takes a time that
// depends on the seed and the call alone, and so not on the Go scheduler.
type port struct {
	// Log is nil: the roles must need no more than is here.
	streams.Log
	journal *journal
	id      uint64
	// life ends when the process is killed, after which nothing that it does shows.
	life context.Context
	// frozenUntil is guarded by the journal.
	frozenUntil time.Time
}

// chance is a number that the seed, the process, the call and the time decide.
func (p *port) chance(what string, n int) uint64 {
	x := p.journal.seed ^ p.id<<48 ^ uint64(n)<<32 ^ uint64(time.Now().UnixNano())*0x9e3779b97f4a7c15
	for _, c := range []byte(what) {
		x = (x ^ uint64(c)) * 0x100000001b3
	}
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// travel is one way of a call. It lasts for as long as the process is frozen or the cluster is down.
func (p *port) travel(ctx context.Context, what string, n int) error {
	j, d := p.journal, 1+time.Duration(p.chance(what, n)%uint64(p.journal.latency))
	for held := time.Duration(0); ; {
		if err := errors.Join(pause.For(ctx, held+d), p.life.Err()); err != nil {
			return err
		}
		j.mu.Lock()
		held = max(time.Until(p.frozenUntil), time.Until(j.downUntil))
		j.mu.Unlock()
		if held <= 0 {
			return nil
		}
	}
}

func (p *port) freeze(d time.Duration) {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	p.frozenUntil = time.Now().Add(d)
}

func (p *port) frozenFor() time.Duration {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	return time.Until(p.frozenUntil)
}

func (*port) ID(context.Context) (string, error) { return "simulated", nil }

func (*port) Now(context.Context) (time.Time, error) { return time.Now(), nil }

func (p *port) Partitions(_ context.Context, topic string) (int, error) {
	return len(p.journal.topics[topic]), nil
}

func (p *port) Bounds(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	err = p.travel(ctx, topic, partition)
	return 0, p.journal.end(topic, partition), err
}

// Append may be cut short by a kill before, or after, the records are written.
func (p *port) Append(ctx context.Context, topic string, records []streams.Record) error {
	if len(records) == 0 {
		return nil
	}
	what, n := topic+string(records[0].Key), len(records[0].Value)<<8+records[0].Partition
	for again := true; again; again = p.journal.shaky && p.chance(what, n)%32 == 0 {
		if err := p.travel(ctx, what, n); err != nil {
			return err
		}
		p.journal.append(topic, records)
	}
	return p.travel(ctx, what, n)
}

// Fetch gives batches of every size. Only a detector has a use for an empty one, so others wait longer.
func (p *port) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (streams.Batch, error) {
	records, grown := p.journal.from(topic, partition, offset)
	if records == nil && wait > 0 {
		if topic != topology.Events {
			wait *= 30
		}
		select {
		case <-ctx.Done():
		case <-grown:
		case <-time.After(wait):
		}
	}
	if err := p.travel(ctx, topic, int(offset)<<8+partition); err != nil {
		return streams.Batch{}, err
	}
	records, _ = p.journal.from(topic, partition, offset)
	end := offset + int64(len(records))
	records = records[:min(len(records), 1<<(p.chance(topic, partition)%10))]
	return streams.Batch{Records: records, Next: offset + int64(len(records)), End: end}, nil
}

// Consume takes every partition. An earlier owner goes on as a zombie: all that it loses is its commits.
func (p *port) Consume(ctx context.Context, group, topic string, run func(context.Context, streams.Claim) error, _ ...streams.ConsumeOption) error {
	if p.travel(ctx, group, 0) != nil {
		return nil
	}
	p.journal.mu.Lock()
	p.journal.owners[group] = p
	p.journal.mu.Unlock()
	runs, claimed := errgroup.WithContext(ctx)
	for n := range p.journal.topics[topic] {
		claim := streams.Claim{Partition: n, Committed: p.journal.offset(cursor{group, n})}
		claim.Commit = func(ctx context.Context, next int64) error { return p.Commit(ctx, group, topic, n, next) }
		runs.Go(func() error {
			if err := run(claimed, claim); claimed.Err() == nil {
				return err
			}
			return nil
		})
	}
	return runs.Wait()
}

func (p *port) Committed(_ context.Context, group, _ string, partition int) (int64, error) {
	return p.journal.offset(cursor{group, partition}), nil
}

func (p *port) Commit(ctx context.Context, group, _ string, partition int, next int64) error {
	if err := p.travel(ctx, group, partition); err != nil {
		return err
	}
	if !p.journal.commit(p, cursor{group, partition}, next) {
		return errFenced
	}
	return nil
}

package consumer

import (
	"context"
	"fmt"
	"sync"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// Reader gives each verdict once. Those of one key come in order, as do those
// of one segment, and those of a whole store. Info verdicts are in order only
// among themselves. Close may be called from any goroutine, and the other
// methods from one at a time.
type Reader struct {
	topology topology.Topology
	cursor   cursor
	lanes    []*lane
	fetched  chan []item
	pending  []item
	// blocked means that the caller has been told why the first of pending cannot be passed.
	blocked bool

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// Open reads on from a cursor: [Start], [End], or one that [Reader.Cursor]
// gave. ctx limits only the opening, which fails if Kafka is out of reach for 10 s.
func Open(ctx context.Context, cfg Config, cursor string) (*Reader, error) {
	return connect(ctx, cfg, func(log streams.Log) (*Reader, error) { return open(ctx, log, cfg, cursor) })
}

func open(ctx context.Context, log streams.Log, cfg Config, from string) (r *Reader, err error) {
	r = &Reader{fetched: make(chan []item)}
	if r.topology, err = locate(ctx, log, cfg); err != nil {
		return nil, err
	}
	err = r.restore(ctx, from)
	if err == nil {
		err = r.addLanes(ctx, topology.Verdicts, &r.cursor.Verdicts, from)
	}
	if err == nil && cfg.Info {
		err = r.addLanes(ctx, topology.VerdictsInfo, &r.cursor.Info, from)
	}
	if err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, l := range r.lanes {
		r.running.Go(func() { l.run(r.life, r.fetched) })
	}
	return r, nil
}

func (r *Reader) restore(ctx context.Context, from string) error {
	id, err := r.topology.Log.ID(ctx)
	if err != nil || from == Start || from == End {
		r.cursor = cursor{Log: id, Prefix: r.topology.Prefix}
		return err
	}
	if r.cursor, err = decodeCursor(from); err != nil {
		return err
	}
	return r.cursor.fits(id, r.topology)
}

func (r *Reader) addLanes(ctx context.Context, topic string, positions *[]position, from string) (err error) {
	known := *positions != nil
	if !known {
		*positions = make([]position, r.topology.Partitions)
	}
	for p := 0; p < len(*positions) && err == nil; p++ {
		at := &(*positions)[p]
		l := &lane{log: r.topology.Log, topic: r.topology.Name(topic), partition: p, at: at, ahead: at.place}
		switch r.lanes = append(r.lanes, l); {
		case known:
			err = l.verify(ctx)
		case from == End:
			err = l.seekEnd(ctx)
		case topic == topology.VerdictsInfo: // The other is kept for ever, so a start above 0 is a loss.
			at.Next, _, err = l.log.Bounds(ctx, l.topic, p)
			l.ahead = at.place
		}
	}
	return err
}

// Next waits for the next verdict, through an outage of any length, until ctx
// ends. It may be called again after any error. [ErrLost] and [ErrUnreadable]
// come again each time, until [Reader.Skip].
func (r *Reader) Next(ctx context.Context) (schemas.Verdict, error) {
	for {
		i, err := r.step(ctx)
		if err != nil {
			return schemas.Verdict{}, err
		}
		if i.verdict != nil {
			return *i.verdict, nil
		}
	}
}

// step passes one item, and returns it without its verdict if that is a repeat.
func (r *Reader) step(ctx context.Context) (item, error) {
	if err := r.await(ctx); err != nil {
		return item{}, err
	}
	i := r.pending[0]
	if r.blocked = i.blocks(); r.blocked {
		return i, i.err
	}
	if r.pending = r.pending[1:]; i.err != nil {
		return i, i.err
	}
	if i.lane.at.place = i.after; i.verdict != nil && !i.lane.at.fresh(i.verdict.Origin) {
		i.verdict = nil
	}
	return i, nil
}

func (r *Reader) await(ctx context.Context) error {
	for r.life.Err() == nil && ctx.Err() == nil {
		if len(r.pending) > 0 {
			return nil
		}
		select {
		case r.pending = <-r.fetched:
		case <-ctx.Done():
		case <-r.life.Done():
		}
	}
	if r.life.Err() != nil {
		return errClosed
	}
	for _, l := range r.lanes {
		if outage := l.outage.Load(); outage != nil {
			return fmt.Errorf("%w during an outage: %s", ctx.Err(), (*outage).Error())
		}
	}
	return ctx.Err()
}

// Skip gives up the records for which Next has just returned [ErrLost] or
// [ErrUnreadable]. At any other time it does nothing.
func (r *Reader) Skip() {
	if r.blocked {
		i := r.pending[0]
		i.lane.at.place, r.pending, r.blocked = i.after, r.pending[1:], false
	}
}

// Cursor is the place after all that Next has returned, in about 35 characters
// of ASCII for each partition. Store it in the transaction that has the effect
// of those verdicts, and each takes effect once. Later versions will accept it.
func (r *Reader) Cursor() string { return r.cursor.encode() }

// Close ends a Next that is waiting. Cursor still works.
func (r *Reader) Close() error {
	r.end()
	err := r.topology.Log.Close()
	r.running.Wait()
	return err
}

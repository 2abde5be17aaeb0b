package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const progressEvery = 2 * time.Second

// remade are the topics whose records depend on the partition count.
var remade = []string{
	topology.Events, topology.Answers, topology.Lineage, topology.Verdicts, topology.VerdictsInfo,
	topology.Quarantine, topology.Actions, topology.Plans,
}

// republished are left empty by a repartitioning, and the target's reconciler fills them.
var republished = []string{topology.VerdictsJSON, topology.VerdictsInfoJSON}

// copyTopics copies records as they are stored, so it needs no secret.
func (m *migration) copyTopics(ctx context.Context) error {
	var names []string
	for _, topic := range m.topics {
		if name := m.short(topic.Name); !m.Repartitioned || !slices.Contains(remade, name) && !slices.Contains(republished, name) {
			names = append(names, name)
		}
	}
	meter := m.meter("copying", m.count(names...))
	for _, name := range names {
		for partition, s := range m.spans[name] {
			if err := m.copyPartition(ctx, name, partition, s, meter); err != nil {
				return err
			}
		}
	}
	meter.end()
	return nil
}

// copyPartition goes on from the new start if records expire before it has reached them.
func (m *migration) copyPartition(ctx context.Context, topic string, partition int, s span, meter *meter) error {
	expires := slices.ContainsFunc(m.topics, func(t streams.Topic) bool { return t.Name == m.to.Name(topic) && t.Retention > 0 })
	for writers := len(m.writers); ; m.writers = m.writers[:writers] {
		err := m.copySpan(ctx, topic, partition, s, meter)
		if !errors.Is(err, streams.ErrOutOfRange) || !expires || slices.Contains(inbound, topic) {
			return err
		}
		start, _, failed := m.from.Log.Bounds(ctx, m.from.Name(topic), partition)
		if failed != nil || start <= s.start {
			return errors.Join(err, failed)
		}
		s.start = start
	}
}

func (m *migration) copySpan(ctx context.Context, topic string, partition int, s span, meter *meter) error {
	w, err := m.writer(ctx, m.to.Topology, topic, partition, s.start)
	if err != nil {
		return err
	}
	// Another producer's transaction markers take up offsets, and so must something here.
	fill := func(to int64) (err error) {
		for err == nil && w.next < to {
			err = w.put(ctx, streams.Record{})
		}
		return err
	}
	err = newCursor(m.from.Topology, topic, partition, s).each(ctx, func(r *streams.Record) error {
		if err := fill(r.Offset); err != nil {
			return err
		}
		meter.add()
		return w.put(ctx, *r)
	})
	if err == nil {
		err = fill(s.end)
	}
	if err != nil {
		return err
	}
	return w.flush(ctx)
}

func (m *migration) verify(ctx context.Context) error {
	for _, w := range m.writers {
		if err := w.flush(ctx); err != nil {
			return err
		}
		m.Records += w.next - w.first
	}
	meter := m.meter("verifying", m.Records)
	for _, w := range m.writers {
		if err := w.verify(ctx, meter.add); err != nil {
			return err
		}
	}
	meter.end()
	return nil
}

func (m *migration) count(topics ...string) (records int64) {
	for _, topic := range topics {
		for _, s := range m.spans[topic] {
			records += s.end - s.start
		}
	}
	return records
}

// meter tells of one step's progress.
type meter struct {
	tell        func(step string, done, total int64)
	step        string
	done, total int64
	told        time.Time
}

func (m *migration) meter(step string, total int64) *meter {
	return &meter{tell: m.Progress, step: step, total: total, told: time.Now()}
}

func (m *meter) add() {
	if m.done++; time.Since(m.told) >= progressEvery {
		m.show()
	}
}

func (m *meter) end() {
	m.done = m.total
	m.show()
}

func (m *meter) show() {
	if m.told = time.Now(); m.tell != nil {
		m.tell(m.step, m.done, m.total)
	}
}

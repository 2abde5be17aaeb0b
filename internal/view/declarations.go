package view

import (
	"context"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/internal/storegraph"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// rememberedIDs is the detector's memory for store-wide events.
const rememberedIDs = 512

var declarations = projection{id: 6, topic: topology.Broadcast, read: readDeclaration, aside: true, single: true}

// readDeclaration keeps the events themselves. They are few, and a question goes over them in order.
func readDeclaration(_ *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	e, err := schemas.DecodeAs[*schemas.Event](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	return schemas.Origin{Offset: r.Offset}, func(b *pebble.Batch) error {
		space := byte(spaceTrust)
		if storegraph.Declares(e) || (e.Type == schemas.TypeStore && e.Settings.Mode != nil) {
			space = spaceStore
		} else if e.Type == schemas.TypeRules {
			space = spaceRules
		} else if e.Type != schemas.TypeTrust {
			return nil
		}
		return b.Set(binary.BigEndian.AppendUint64([]byte{space}, uint64(r.Offset)), r.Value, nil)
	}, nil
}

func (r *reader) events(space byte, apply func(*schemas.Event)) {
	r.scan([]byte{space}, func(_, value []byte) bool {
		e, err := schemas.DecodeAs[*schemas.Event](value)
		if r.fail(err); err == nil {
			apply(e)
		}
		return true
	})
}

// StoreGraph returns the declared parents of the stores. It waits for the
// latest until ctx ends, and then makes do with what the view has.
func (v *View) StoreGraph(ctx context.Context) (*storegraph.Graph, error) {
	_ = v.catchUp(ctx, v.lanesOf(&declarations))
	graph, r := &storegraph.Graph{}, reader{db: &v.db}
	// The detector too ignores a cycle that came by a topic.
	r.events(spaceStore, func(e *schemas.Event) { _ = graph.Apply(e, e.Stamp.Appended) })
	return graph, r.close()
}

// Rules returns the highest version of the rules that the log names, or 0.
func (v *View) Rules(ctx context.Context) (version int, err error) {
	if err := v.catchUp(ctx, v.lanesOf(&declarations)); err != nil {
		return 0, err
	}
	r := reader{db: &v.db}
	r.events(spaceRules, func(e *schemas.Event) { version = max(version, int(e.Rules)) })
	return version, r.close()
}

// observing says which stores are in observe mode, where no finding has a hold.
func (r *reader) observing() map[string]bool {
	stores := map[string]bool{}
	r.events(spaceStore, func(e *schemas.Event) {
		if e.Settings.Mode != nil {
			stores[e.Store] = *e.Settings.Mode == schemas.ModeObserve
		}
	})
	return stores
}

// trustRules are the trust events so far, as the detector has them.
type trustRules struct {
	provenance.Classifier
	patterns map[string]provenance.Rules
}

func (r *reader) trustRules() *trustRules {
	t := &trustRules{patterns: map[string]provenance.Rules{}}
	t.Trust, t.Rules = &provenance.Trust{}, func(pattern string) provenance.Rules { return t.patterns[pattern] }
	var seen model.Seen
	r.events(spaceTrust, func(e *schemas.Event) {
		if e.ID == "" || seen.Add(model.Fingerprint(e.ID), e.Stamp.Appended, rememberedIDs) {
			t.add(e)
		}
	})
	return t
}

func (t *trustRules) add(e *schemas.Event) {
	rules := t.patterns[e.Source[0]]
	t.Add(&rules, e)
	t.patterns[e.Source[0]] = rules
}

// distrust returns the number of the trust event that makes n bad by its own sources, or 0.
func (t *trustRules) distrust(n *node) uint64 {
	writes := make([]provenance.Sighting, len(n.writes))
	for i, w := range n.writes {
		writes[i] = provenance.Sighting{Source: w.Source, At: w.At, Writer: w.Writer, Vouched: w.Vouched}
	}
	rule, _ := t.Distrusted(writes)
	return rule.Seq
}

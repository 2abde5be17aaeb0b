package inbound

import (
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func TestOnlyAgentsMayHaveSeveralPartitions(t *testing.T) {
	onBothLogs(t, func(t *testing.T, r *rig) {
		wide := r.Name("wide")
		must(t, r.Log.Ensure(t.Context(), streams.Topic{Name: wide, Partitions: 2, Retention: retention}))
		c, err := New(config.Config{Inbound: []config.Inbound{{Topic: wide, Grant: config.Grant{Role: "feed"}}}}, r.Topology, r, nil)
		must(t, err)
		if err := c.Ensure(t.Context()); err == nil || !strings.Contains(err.Error(), "must have 1") {
			t.Errorf("a feed of two partitions: %v", err)
		}

		r.cfg.Inbound = []config.Inbound{
			{Topic: wide, Grant: config.Grant{Role: "agent", Writer: "bot"}},
			{Topic: r.Name("new"), Grant: config.Grant{Role: "feed"}},
		}
		r.start()
		lease := []byte(`{"type":"lease","store":"mem"}`)
		must(t, r.Log.Append(t.Context(), wide, []streams.Record{{Value: lease}, {Partition: 1, Value: lease}}))
		r.produce("new", change)
		r.await(atLeast(3))
	})
}

func TestOurOwnTopicsCannotBeInbound(t *testing.T) {
	for _, name := range []string{topology.Events, topology.Broadcast, topology.Quarantine, topology.DeadLetters} {
		cfg := config.Config{Inbound: []config.Inbound{{Topic: "t." + name, Grant: config.Grant{Role: "feed"}}}}
		if _, err := New(cfg, topology.Topology{Prefix: "t."}, nil, nil); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

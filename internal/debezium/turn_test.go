package debezium

import (
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/topology"
)

func TestAFeedThatAZombieDeposesClaimsAgainAndLosesNothing(t *testing.T) {
	r := newRig(t)
	r.enrol()
	r.until("the standbys know that the store is fed", func() (bool, any) { return time.Now().Before(r.feed.Fed()), r.feed.Fed() })
	r.send(data, change(opUpdate, 2, 1, "a", "1"))
	r.committed(2)

	lane := feeds.NewLane(topology.Topology{Log: r.log}, "debezium", "mem")
	zombie, _, err := lane.Claim(t.Context())
	check(t, err)
	r.send(data, change(opUpdate, 3, 1, "a", "2"))
	r.committed(3)
	r.stop()
	if first, last := r.events[0], r.events[len(r.events)-1]; zombie.Check(t.Context()) == nil || last.Stamp.Term <= first.Stamp.Term || last.Key != "a" {
		t.Errorf("the offset moved with no change of a later term: first %+v, last %+v", first, last)
	}
	if saved, err := lane.Read(t.Context()); err != nil || saved.Ready {
		t.Errorf("after the stop, the standbys are told %+v, %v", saved, err)
	}
}

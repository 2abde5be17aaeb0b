package repair

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
)

var seeds = flag.Int("seeds", 2, "how many seeds the convergence test runs")

// Each key's agent writes and forgets, and is tampered with, while two
// reconcilers both take themselves to be elected and are stopped at random.
func TestRepairsConvergeUnderTwoFailingReconcilers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t, true, map[string][]option{"mem": {automatic, func(s *config.Store) { s.Repair.MaxShare = new(1.0) }}})
			mem, wants := r.stores["mem"], make([]string, 12)
			var all sync.WaitGroup
			for i := range wants {
				all.Go(func() { wants[i] = mem.live(fmt.Sprint("k", i), rand.New(rand.NewPCG(seed, uint64(i)))) })
			}
			for n := range uint64(2) {
				random, dir := rand.New(rand.NewPCG(seed, 100+n)), t.TempDir()
				all.Go(func() {
					for range 8 {
						stop := r.lead(dir)
						time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
						stop()
					}
				})
			}
			all.Wait()
			r.lead(t.TempDir())
			r.lead(t.TempDir())
			r.eventually("every key is as its agent left it", func() bool {
				r.ask(incident.Request{Op: incident.AskRepair, Store: "mem"})
				for i, want := range wants {
					if mem.served(fmt.Sprint("k", i)) != want {
						return false
					}
				}
				return r.book.Summary().Open == 0
			})
			if slices.ContainsFunc(mem.swaps, func(s string) bool { return strings.Contains(s, "planted") }) || len(mem.swaps) == 0 {
				t.Errorf("the reconciler wrote %q", mem.swaps)
			}
		})
	}
}

// live returns what the agent last wrote.
func (m *memory) live(key string, random *rand.Rand) (want string) {
	for step := range 20 {
		switch random.IntN(8) {
		case 0, 1:
			want = fmt.Sprint("written ", step)
			m.put(key, want)
		case 2:
			// It fails if a restore lands just after it, which is then taken back.
			want, _ = absent, m.agent.Delete(m.rig.Context(), key)
		case 3, 4:
			m.set(key, fmt.Sprint("planted ", step))
		case 5:
			m.set(key, absent)
		default:
			if got := m.served(key); got != want && got != withheld && got != absent {
				m.rig.Errorf("%s was served as %q, want %q", key, got, want)
			}
		}
		time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
	}
	return want
}

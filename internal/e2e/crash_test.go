package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	crashSeed  = flag.Uint64("seed", 1, "seed of the crash test's kills and load")
	crashKills = flag.Int("kills", 12, "how many times the crash test sends SIGKILL")
)

// tamperer spoils a fresh key each time.
type tamperer struct {
	table        *table
	raised, held reasons
}

func newTamperer(tb *table) *tamperer { return &tamperer{tb, reasons{}, reasons{}} }

func (m *tamperer) strike() {
	n := len(m.raised) + 1
	key, tamper := fmt.Sprint("old-", n), m.table.update
	switch n % 3 {
	case 1:
		key, tamper = fmt.Sprint("planted-", n), m.table.insert
	case 2:
		tamper = m.table.delete
	}
	m.raised[key] = tamper(key)
	m.held[key] = m.raised[key]
}

// audit ends a test under load: all that was planted is found and held, nothing
// else is raised, nothing is listed twice, and nothing acknowledged is lost.
func (d *deployment) audit(l *load, m *tamperer) {
	d.t.Helper()
	d.awaitReady()
	l.awaitProgress()
	l.stop()
	// Once this is found, the feed has passed every write of the load.
	m.strike()
	d.awaitQuarantine(m.held)
	d.wantWithheld(m.held)
	// A forget that nobody could check in time is rightly a warning, until the feed shows it.
	d.wantRaised(m.raised, "forget_unverified")
	log := d.stopAndOpenLog()
	d.wantTopics(log, m.raised, m.held)
	l.wantNothingLost(log)
}

func TestSIGKILLLosesNothingAndRaisesNothingFalse(t *testing.T) {
	onBothLogs(t, 3**crashKills+10, func(t *testing.T, d *deployment) {
		random := rand.New(rand.NewPCG(*crashSeed, 0))
		wait := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
		m := newTamperer(d.table)
		for range 3 {
			m.strike()
		}
		d.awaitQuarantine(m.held)
		early := slices.Sorted(maps.Keys(m.held))
		l := d.startLoad(*crashSeed)

		for kill := range *crashKills {
			victim := d.processes[kill%len(d.processes)]
			// One kill in four does not wait, and so may land in a start or a recovery.
			if kill%4 != 3 {
				d.awaitReady()
				l.awaitProgress()
				if len(early) > 0 {
					d.accept(early[0])
					delete(m.held, early[0])
					early = early[1:]
				}
			}
			wait(500 * time.Millisecond)
			m.strike()
			wait(20 * time.Millisecond) // while its finding is on the way
			victim.kill()
			m.strike()
			wait(500 * time.Millisecond)
			victim.start()
		}
		d.audit(l, m)
	})
}

package debezium

import (
	"math"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// beats hold each heartbeat back until the topic has been read up to a later
// one. They are on another topic, so what was sent before one can land after it.
type beats struct {
	// seen waits until the topic is read up to end, and held for the next to get there.
	seen, held schemas.Time
	end        int64
	// busy says that a record has come since held got there.
	busy bool
	// passed is the time of the last heartbeat event.
	passed schemas.Time
}

// await takes the newest heartbeat, given where the topic ended after that was read.
func (s *session) await(end int64) {
	if b := &s.beats; b.seen == 0 && s.beat != 0 && (s.beat >= b.held.Add(s.limits.beatSpacing) || s.beat < b.held) {
		b.seen, b.end = s.beat, end
	}
}

// settle passes on what has waited to be known whole.
func (s *session) settle(drained bool) {
	idle := time.Since(s.active)
	if drained {
		s.placeReports(s.sent)
	}
	if s.pending != nil && (s.ended(s.pending) || drained && idle > s.patience()) {
		s.commit()
	}
	if drained && idle > s.limits.scanQuiet {
		s.placeReports(math.MaxInt64)
		if s.scan != nil && s.scan.whole(false) {
			s.closeScan(false)
		}
	}
	if b := &s.beats; b.seen != 0 && s.next >= b.end {
		if b.held != 0 {
			s.pass(b.held, !b.busy && b.held > s.sent)
		}
		b.held, b.seen, b.busy = b.seen, 0, false
	}
}

// patience is how long a transaction waits for more records, if nothing says that it has ended.
func (s *session) patience() time.Duration {
	if s.heartbeats != nil || s.expectsMarker() {
		return s.limits.signWait
	}
	return s.limits.commitQuiet
}

func (s *session) expectsMarker() bool { return s.markers != nil && s.pending.order > 0 }

// pass sends a heartbeat. Its own time is the connector's clock, which says nothing of how
// far the connector has read. So while records come, it vouches only for the commits seen.
func (s *session) pass(at schemas.Time, quiet bool) {
	if quiet && s.pending != nil && !s.expectsMarker() {
		s.commit()
	}
	switch {
	case s.scan != nil && (!quiet || !s.vouched), len(s.reports) > 0 && !s.vouched && time.Since(s.active) <= s.limits.scanQuiet:
		return
	case !quiet && !s.vouched:
		return
	case s.pending != nil:
		at = min(at, s.pending.id.committed-1)
	case !quiet:
		at = min(at, max(s.reached.committed, s.beats.passed))
	}
	if at > 0 {
		s.vouch(s.next)
		s.out, s.beats.passed = append(s.out, &schemas.Event{Type: schemas.TypeHeartbeat, At: at}), at
	}
}

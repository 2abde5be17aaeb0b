package access

import (
	"time"

	"golang.org/x/time/rate"
)

// Meter is a token's rate limit at one ingest. A request is let in on one unit,
// and its other events are owed: so no batch is too large, and the next request
// waits for the debt. A nil Meter has no limit.
type Meter struct{ bucket *rate.Limiter }

func newMeter(perSecond, burst int) *Meter {
	if perSecond <= 0 {
		return nil
	}
	return &Meter{rate.NewLimiter(rate.Limit(perSecond), max(burst, 1))}
}

// Enter takes a unit and returns zero, or else returns how long until there is one.
func (m *Meter) Enter(now time.Time) time.Duration {
	if m == nil || m.bucket.AllowN(now, 1) {
		return 0
	}
	seconds := (1 - m.bucket.TokensAt(now)) / float64(m.bucket.Limit())
	return max(1, time.Duration(seconds*float64(time.Second)))
}

// Owe takes n more units, whether or not they are there.
func (m *Meter) Owe(now time.Time, n int) {
	for ; m != nil && n > 0; n -= m.bucket.Burst() {
		m.bucket.ReserveN(now, min(n, m.bucket.Burst()))
	}
}

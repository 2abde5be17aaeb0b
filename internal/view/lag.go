package view

import "time"

// Lag is how far the view is behind its topics, as of each one's last fetch.
type Lag struct {
	Records int64
	// For is the longest that a partition has gone without catching up.
	For time.Duration
	// Fault is why it cannot answer, or cannot go on.
	Fault error
}

// Lag does not ask the log.
func (v *View) Lag() Lag {
	v.mu.Lock()
	defer v.mu.Unlock()
	lag := Lag{Fault: v.state}
	if lag.Fault == nil {
		lag.Fault = faultOf(v.lanes)
	}
	for _, l := range v.lanes {
		if l.next < l.end {
			lag.Records, lag.For = lag.Records+l.end-l.next, max(lag.For, time.Since(l.due))
		}
	}
	return lag
}

// sight notes a partition's end, under the view's lock. due moves on only once
// the end that it was set for is reached, so a lane that keeps up under load is not late.
func (l *lane) sight(end int64) {
	if l.end = end; l.next >= l.goal {
		l.goal, l.due = end, time.Now()
	}
}

package sink

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
)

const (
	// An alert fires for at least lingerResends, so that one from a backlog outlasts a route's group_wait.
	lingerResends = 2
	// repeatEnd is how long an end is sent again, as Alertmanager asks of its clients.
	repeatEnd = 5 * time.Minute
)

// keeper keeps the open incidents firing for as long as a claim lasts. Each
// member has a loop of its own, so one that is down delays no other.
type keeper struct {
	*alertmanager
	sink       *sink
	firstPause time.Duration

	mu     sync.Mutex
	alarms map[string]*alarm
	// version counts the notices, and taken is the last that some member has.
	version, taken int64
	// whole is when each member last took every alert.
	whole   []time.Time
	changed chan struct{}
}

// alarm is an incident's alerts: one for each severity that it has had, since
// to resolve the lower one would say that something had got better.
type alarm struct {
	*notice
	severities []string
	version    int64
	// fired is when a member took it, and ends is zero while it is open.
	fired, ends time.Time
}

func newKeeper(cluster *alertmanager, s *sink, firstPause time.Duration) *keeper {
	return &keeper{
		alertmanager: cluster, sink: s, firstPause: firstPause,
		alarms: map[string]*alarm{}, whole: make([]time.Time, len(cluster.members)), changed: make(chan struct{}),
	}
}

// recall takes in the notices that were delivered under an earlier claim.
func (k *keeper) recall(notices []*notice) {
	for _, n := range notices {
		if k.note(n); time.Since(n.at.Time()) > lease && n.Event == incident.Closed {
			k.update(func() { delete(k.alarms, n.Incident) })
		}
	}
}

func (k *keeper) note(n *notice) (a *alarm) {
	k.update(func() {
		if a = k.alarms[n.Incident]; a == nil {
			a = &alarm{}
			k.alarms[n.Incident] = a
		}
		if !slices.Contains(a.severities, n.Severity) {
			a.severities = append(a.severities, n.Severity)
		}
		k.version++
		if a.notice, a.version, a.ends = n, k.version, (time.Time{}); n.Event == incident.Closed {
			now := time.Now()
			a.ends = now.Add(max(a.fired.Add(lingerResends*k.resend).Sub(now), 0))
		}
	})
	return a
}

// send returns once any member has the notice. The loops report the failures.
func (k *keeper) send(ctx context.Context, n *notice) error {
	for a := k.note(n); ; {
		k.mu.Lock()
		taken, changed := k.taken >= a.version, k.changed
		if taken && n.Event != incident.Closed {
			a.fired = time.Now()
		}
		k.mu.Unlock()
		if taken {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (k *keeper) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	close(k.changed)
	k.changed = make(chan struct{})
}

func (k *keeper) run(ctx context.Context) {
	var running sync.WaitGroup
	for member := range k.members {
		running.Go(func() { k.serve(ctx, member) })
	}
	running.Wait()
}

// serve sends a member each change at once, and everything at each resend and after a failure.
func (k *keeper) serve(ctx context.Context, member int) {
	resend, pauses := time.NewTicker(k.resend), newPauses(k.firstPause)
	defer resend.Stop()
	for has := int64(0); ctx.Err() == nil; {
		now := time.Now()
		alerts, version, changed := k.after(has, now)
		if err := k.tell(ctx, member, alerts); err != nil {
			has, _ = 0, k.sink.failed(ctx, err, pauses)
			continue
		}
		if pauses.Reset(); version > has {
			k.update(func() {
				if k.taken = max(k.taken, version); has == 0 {
					k.whole[member] = now
				}
			})
		}
		select {
		case <-changed:
			has = version
		case <-resend.C:
			has = 0
		case <-ctx.Done():
		}
	}
}

// after returns the alerts that have changed since a version, and forgets the ends that every member has had for long enough.
func (k *keeper) after(has int64, now time.Time) (alerts []alert, version int64, changed <-chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	slowest := slices.MinFunc(k.whole, time.Time.Compare)
	for id, a := range k.alarms {
		ends := now.Add(lease)
		if !a.ends.IsZero() && !a.ends.After(now) {
			ends = a.Ended.Time()
			if ends.After(now) {
				ends = a.ends
			}
			if a.version <= k.taken && (slowest.Sub(a.ends) > repeatEnd || now.Sub(a.ends) > lease) {
				delete(k.alarms, id)
				continue
			}
		}
		if a.version > has {
			for _, severity := range a.severities {
				alerts = append(alerts, k.alert(a.notice, severity, ends))
			}
		}
	}
	return alerts, k.version, k.changed
}

package detect

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// alarms are when a key is next visited: by the clock, and by stores' heartbeats.
type alarms struct {
	Clock schemas.Time `cbor:"1,keyasint,omitempty"`
	Feeds []feedAlarm  `cbor:"2,keyasint,omitempty"`
}

type feedAlarm struct {
	_     struct{} `cbor:",toarray"`
	Store string
	At    schemas.Time
}

func (a *alarms) feed(store string, at schemas.Time) {
	if i := slices.IndexFunc(a.Feeds, func(f feedAlarm) bool { return f.Store == store }); i >= 0 {
		a.Feeds[i].At = min(a.Feeds[i].At, at)
	} else {
		a.Feeds = append(a.Feeds, feedAlarm{Store: store, At: at})
	}
}

// Settled reports whether a wait of the store's settle is over. It also lasts
// until each of those feeds that sends heartbeats has passed its beginning: a
// slow connector is no evidence. If it is not over, the key is visited when it may be.
func (k *key) Settled(began schemas.Time, feeds []string) bool {
	if end := began.Add(k.store.Settings.Settle); end > k.p.out.Now {
		k.alarms.Clock = model.Earliest(k.alarms.Clock, end)
		return false
	}
	for _, store := range feeds {
		if heartbeat := k.p.store(store).Ledger.Heartbeat; heartbeat != 0 && heartbeat < began {
			k.alarms.feed(store, began)
			return false
		}
	}
	return true
}

// arm replaces the key's timers with those that this visit asked for.
func (k *key) arm() {
	clock, heartbeat := k.Ledger.Deadlines(k.p.out.Now)
	k.p.arm(clockQueue, k.id, &k.Timers.Clock, model.Earliest(clock, k.alarms.Clock))
	if heartbeat != 0 {
		k.alarms.feed(k.report.Store, heartbeat)
	}
	for _, f := range k.Timers.Feeds {
		if !slices.Contains(k.alarms.Feeds, f) {
			k.p.storage.CancelTimer(feedQueue(f.Store), int64(f.At), k.id)
		}
	}
	for _, f := range k.alarms.Feeds {
		if !slices.Contains(k.Timers.Feeds, f) {
			k.p.storage.SetTimer(feedQueue(f.Store), int64(f.At), k.id)
		}
	}
	k.Timers.Feeds = k.alarms.Feeds
}

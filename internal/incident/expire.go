package incident

import (
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// Retention is how long the book keeps an incident after its end, and a request.
	Retention   = 90 * 24 * time.Hour
	expireEvery = time.Hour
)

func expiryKey(at schemas.Time) []byte { return numbered(expiryRow, uint64(max(at, 0))) }

func (f *fold) expireLater(row []byte) {
	f.store.Set(append(expiryKey(f.now.Add(Retention)), row...), nil)
}

// expire drops a bounded number of rows, and leaves the rest to later records.
func (f *fold) expire() {
	if f.now < f.head.Expired.Add(expireEvery) {
		return
	}
	f.flush()
	budget := sweepItems
	f.store.Scan([]byte{expiryRow}, expiryKey(f.now), func(key, _ []byte) bool {
		row := key[len(expiryKey(0)):]
		if row[0] == incidentRow {
			budget -= f.expireIncident(row, budget)
		} else if p := new(Progress); row[0] == requestRow && f.get(row, p) && p.Pending > 0 && !p.More {
			f.expireLater(row)
		} else {
			f.store.Delete(row)
		}
		if budget > 0 {
			f.store.Delete(key)
		}
		budget--
		return budget > 0
	})
	if budget > 0 {
		f.head.Expired = f.now
	}
}

// expireIncident returns how many items it dropped. With fewer than limit, the incident has gone too.
func (f *fold) expireIncident(row []byte, limit int) int {
	var incident ledgered
	if !f.get(row, &incident) || incident.Ended == 0 || incident.Ended.Add(Retention) > f.now {
		return 0
	}
	items := scan[Item](f.Book, itemsKey(incident.ID), past(itemsKey(incident.ID)), limit)
	for _, i := range items {
		f.store.Delete(itemKey(i.Incident, i.Target))
		if d := f.dossier(i.Target); d.Changed == i.Incident {
			f.keep(i.Target, dossier{Open: d.Open})
		}
	}
	if len(items) < limit {
		f.store.Delete(row)
		if key := causeKey(incident.Cause); string(f.store.Get(key)) == incident.ID {
			f.store.Delete(key)
		}
	}
	return len(items)
}

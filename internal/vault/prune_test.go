package vault

import (
	"errors"
	"strconv"
	"testing"
	"time"
)

func TestTheLedgeredValueOutlastsFloodsAndRetention(t *testing.T) {
	many := func(r *rig, events func(id string) []string) {
		for i := range 40 {
			r.send(events("w" + strconv.Itoa(i))...)
			r.clock.Add(time.Hour.Microseconds())
		}
	}
	for name, story := range map[string]func(*rig){
		"enrolled":       func(r *rig) { r.send(row("good")) },
		"hash only":      func(r *rig) { r.send(row("old")); r.write("good") },
		"with its value": func(r *rig) { r.send(valued("good"), ack("good")) },
		"feed lags":      func(r *rig) { r.send(intent("a"), ack("a"), intent("good"), ack("good"), change("a"), change("good")) },
		"feed leads":     func(r *rig) { r.write("a"); r.send(change("good"), intent("good")) },
		"never acked":    func(r *rig) { r.write("a"); r.send(intent("good"), change("good")) },
		"named by its ack": func(r *rig) {
			r.send(intent("x", `"hash":null`), change("good"), ack("x")+`,"hash":"`+hashOf("good").String()+`"`)
		},
		"overlapping":       func(r *rig) { r.send(intent("good"), intent("b"), change("b"), change("good"), ack("good"), ack("b")) },
		"accepted":          func(r *rig) { r.write("a"); r.send(change("good"), `"type":"resolve","action":"accept"`, change("a")) },
		"by the reconciler": func(r *rig) { r.write("a"); must(r.t, r.Put(valueOf("k", "good"))) },
		"old write resent":  func(r *rig) { r.write("a"); r.write("good"); r.write("a") },
		"migrated": func(r *rig) {
			r.write("a")
			r.send(`"type":"delegate","to":"dba","until":"2030-01-02T00:00:00Z"`, change("good"))
			r.wait(48 * time.Hour)
		},
		"then aborted writes": func(r *rig) {
			r.write("good")
			many(r, func(id string) []string { return []string{valued(id), change(id), abort(id)} })
		},
		"then an open write of the poison": func(r *rig) {
			r.write("good")
			r.send(change("poison"))
			r.wait(time.Minute)
			r.send(intent("poison"))
		},
		"then open writes": func(r *rig) {
			r.write("good")
			many(r, func(id string) []string { return []string{valued(id)} })
		},
		"then another writer": func(r *rig) {
			r.send(row("good"))
			many(r, func(id string) []string { return []string{intent(id, `"writer":"other"`), change(id), ack(id)} })
		},
		"then its own writer, fenced off": func(r *rig) {
			r.write("good")
			r.send(`"type":"lease","writer":"agent","token":2`, `"type":"lease","writer":"agent"`)
			many(r, func(id string) []string { return []string{valued(id), change(id), ack(id)} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			story(r)
			r.besiege()
			r.has("good")
		})
	}
}

func TestRetentionCountsFromReplacement(t *testing.T) {
	r := newRig(t)
	r.send(row("first"))
	r.wait(3 * month)
	r.write("second")
	r.write("third")
	r.send(valued("aborted"), abort("aborted"))
	must(t, r.Keep(Evidence{"w1", valueOf("k", "found")}))
	r.wait(month - time.Hour)
	r.has("first", "second", "third")
	_, err := r.Evidence("mem", "k", "w1")
	must(t, err)
	r.wait(2 * time.Hour)
	r.lacks("first", "second", "aborted")
	r.has("third")
	if _, err := r.Evidence("mem", "k", "w1"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("evidence past retention: %v", err)
	}
}

func TestHonestWritesStayWithinTheLimit(t *testing.T) {
	r := newRig(t)
	for i := range 30 {
		r.write(strconv.Itoa(i))
	}
	r.has("29", strconv.Itoa(29-maxReplaced))
	r.lacks(strconv.Itoa(28 - maxReplaced))
}

func TestAnExpiredValueGoesWithRetention(t *testing.T) {
	r := newRig(t)
	r.send(intent("brief", `"expires_at":"2030-01-02T00:00:00Z"`), change("brief"), ack("brief"))
	r.wait(48 * time.Hour)
	r.send(deletion)
	r.wait(2 * month)
	r.lacks("brief")
}

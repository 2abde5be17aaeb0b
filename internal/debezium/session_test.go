package debezium

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// beatUntil sends ever later heartbeats until there are that many events.
func (r *rig) beatUntil(at *int, events int) {
	r.t.Helper()
	r.until("events", func() (bool, any) {
		r.mu.Lock()
		n := len(r.events)
		r.mu.Unlock()
		if *at += 10; n < events {
			r.send(beating, beat(*at))
		}
		return n >= events, n
	})
}

func TestAHeartbeatFollowsWhatItCovers(t *testing.T) {
	r, at := newRig(t), 1000
	r.section.HeartbeatTopic = beating
	r.enrol()
	r.send(data, change(opUpdate, 2, 1, "a", "1"), change(opUpdate, 3, 1, "a", "2"))
	r.beatUntil(&at, 6)
	r.stop()
	var lines []string
	for _, e := range r.events {
		if e.Type == schemas.TypeChange || e.At.Time().UnixMilli() >= epoch+3 {
			lines = append(lines, strings.Fields(brief(e))[0])
		}
	}
	if got := strings.Join(lines, " "); !strings.HasPrefix(got, "change change heartbeat") {
		t.Errorf("got %s", got)
	}
}

func TestATransactionWaitsForItsMarkerAcrossARestart(t *testing.T) {
	r, at := newRig(t), 1000
	r.section.HeartbeatTopic, r.section.TransactionTopic = beating, marking
	r.enrol()
	r.send(data, change(opUpdate, 5, 1, "a", "half"))
	r.beatUntil(&at, 3)
	r.stop()
	r.expect("heartbeat 4", "heartbeat 4", "heartbeat 4")
	r.events = nil
	r.send(marking, `{"status":"END","id":"5:599","data_collections":[{"data_collection":"public.m","event_count":2}]}`)
	r.start()
	r.ready()
	r.committed(1)
	r.send(data, change(opUpdate, 5, 2, "a", "whole"))
	r.expect(`change a "whole"`)
	r.committed(3)
}

func TestTheOffsetWaitsForTheEvents(t *testing.T) {
	r := newRig(t)
	r.enrol()
	r.mu.Lock()
	r.down = true
	r.mu.Unlock()
	r.send(data, change(opUpdate, 2, 1, "a", "1"))
	r.unready("the sink is down")
	r.stop()
	r.committed(1)
	r.down = false
	r.start()
	r.expect(`change a "1"`)
}

func TestAnEmptyTableIsScannedOnce(t *testing.T) {
	r := newRig(t)
	r.section.NotificationTopic = notifying
	r.start()
	r.unready("there is no topic " + data)
	r.send(notifying, notified(1, 0)...)
	r.expect("begin", "end")
	r.ready()
	r.start()
	r.send(data, change(opCreate, 2, 1, "a", "1"))
	r.expect(`change a "1"`)
}

func TestTheConnectorsCountDecides(t *testing.T) {
	r := newRig(t)
	r.section.NotificationTopic = notifying
	r.send(notifying, append(notified(1, 3), notified(5, 1)...)...)
	r.send(data, row("first", 1, "a", "1"), row("last", 1, "c", "1"), row("first", 5, "a", "1"))
	r.start()
	r.expect("begin", `row a "1"`, `row c "1"`, "begin", `row a "1"`, "end")
}

func TestATopicThatBeginsInASnapshotIsBlind(t *testing.T) {
	r := newRig(t)
	r.send(data, row("first", 1, "a", "1"), row("last", 1, "b", "1"), change(opUpdate, 2, 1, "a", "2"))
	r.log.start.Store(1)
	r.start()
	r.expect("gap no_snapshot", `change a "2"`)
}

func (r *rig) deadLetters() (letters []string) {
	batch, err := r.log.Fetch(r.t.Context(), topology.DeadLetters, 0, 0, 0)
	check(r.t, err)
	for _, record := range batch.Records {
		letter, err := schemas.DecodeAs[*schemas.DeadLetter](record.Value)
		check(r.t, err)
		letters = append(letters, fmt.Sprint(letter.Offset, " ", letter.Cause))
	}
	return letters
}

func TestRetentionIsAGapAndADeadLetter(t *testing.T) {
	r := newRig(t)
	r.enrol()
	r.stop()
	r.send(data, change(opUpdate, 2, 1, "a", "1"), change(opUpdate, 3, 1, "a", "2"))
	r.log.start.Store(2)
	r.start()
	r.expect("gap records_lost", `change a "2"`)
	if letters := r.deadLetters(); len(letters) != 1 || !strings.Contains(letters[0], "1 to 1 of app.public.m expired") {
		t.Errorf("dead letters %q", letters)
	}
}

func TestUnreadableRecordsAreNotQuoted(t *testing.T) {
	r := newRig(t)
	r.enrol()
	good := change(opUpdate, 2, 1, "a", "secret")
	bad := []string{
		"secret", `["secret"]`, good[:len(good)-9], "\x00\x00\x00\x00\x01secret", `{"id":"a","body":"secret","__deleted":"false"}`,
		strings.Replace(good, `"u"`, `"secret"`, 1), strings.Replace(good, `"secret"`, `["secret"]`, 1), strings.Replace(good, "body", "secret", 1),
		`{"schema":"secret","payload":` + good + `}`, `{"schema":{"fields":[null]},"payload":"secret"}`, strings.Replace(good, "sequence", "secret", 1),
	}
	r.send(data, bad...)
	gap := r.expect("gap record_unreadable")[0]
	r.committed(int64(1 + len(bad)))
	if letters := r.deadLetters(); len(letters) != len(bad) || strings.Contains(fmt.Sprint(letters, gap.Reason), "secret") {
		t.Errorf("dead letters %q, gap %q", letters, gap.Reason)
	}
}

func TestAWrongSettingAtTheStartLosesNothing(t *testing.T) {
	r := newRig(t)
	delete(r.section.Types, "body")
	r.send(data, row("last", 1, "a", "1"))
	r.start()
	r.expect("gap setup")
	r.unready(`column "body" has no type`)
	r.stop()
	r.section.Types["body"] = "text"
	r.start()
	r.expect("begin", `row a "1"`, "end")
}

func TestSeveralPartitionsAreRefused(t *testing.T) {
	r := newRig(t)
	r.make(data, 3)
	r.start()
	r.expect("gap setup")
	r.unready("topic.creation.default.partitions=1")
}

func TestARegistrysOutageIsWaitedOut(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"id","type":"string"},{"name":"body","type":["null","string"]},
		{"name":"__op","type":"string"},{"name":"__source_snapshot","type":"string"},
		{"name":"__source_sequence","type":"string"},{"name":"__source_ts_ms","type":"long"}]}`
	var status, served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if code := int(status.Load()); code != http.StatusOK {
			http.Redirect(w, req, "/elsewhere", code)
		} else if req.URL.Path == "/schemas/ids/7" {
			served.Add(1)
			fmt.Fprintf(w, `{"schema":%q}`, schema)
		} else {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		}
	}))
	defer server.Close()
	r := newRig(t)
	r.section.Registry = &config.Registry{URL: server.URL + "/"}
	parsed, err := parseAvro(schema)
	check(t, err)
	for _, marker := range []string{"first", "last"} {
		value, err := parsed.codec.BinaryFromNative([]byte{0, 0, 0, 0, 7}, map[string]any{
			"id": marker, "body": map[string]any{"string": "x"}, "__op": "r", "__source_snapshot": marker,
			"__source_sequence": `[null,"1"]`, "__source_ts_ms": epoch,
		})
		check(t, err)
		r.send(data, string(value))
	}
	for _, code := range []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusFound} {
		status.Store(int64(code))
		r.start()
		r.unready(fmt.Sprint("it answers ", code))
	}
	status.Store(http.StatusOK)
	r.expect("begin", `row first "x"`, `row last "x"`, "end")
	r.send(data, "\x00\x00\x00\x00\x08x")
	r.expect("gap record_unreadable")
	if served.Load() != 1 {
		t.Errorf("the schema was fetched %d times", served.Load())
	}
}

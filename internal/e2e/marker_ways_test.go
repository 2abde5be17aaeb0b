package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// In these, @ stands for the marker.
func withMarker(texts ...string) (all []string) {
	for _, text := range texts {
		all = append(all, strings.ReplaceAll(text, "@", marker))
	}
	return all
}

func agentEvents(store string) []string {
	head := `{"store":"` + store + `","key":"k",`
	return withMarker(
		head+`"type":"intent","write_id":"w","writer":"agent","source":"web:page","value":{"@":"@"},"claim":"@","unknown":"@",`+
			`"derived_from":[{"store":"other","key":"p","value":"@"}]}`,
		head+`"type":"ack","write_id":"w","value":{"@":"@"}}`,
		head+`"type":"read","value":"@ altered"}`)
}

func feedEvents(store string) []string {
	head := `{"store":"` + store + `","key":"fed",`
	return withMarker(
		head+`"type":"change","value":"@ changed","parts":[{"name":"v","value":"@"}]}`,
		head+`"type":"row","value":"@ listed"}`,
		`{"store":"`+store+`-log","key":"k","type":"wal_append","segment":"s","gen":1,"offset":1,"value":"@"}`,
		`{"store":"`+store+`-index","key":"k","type":"index_entry","value":"@"}`)
}

func badEvents() []string {
	const head = `{"type":"intent","store":"s","key":"k","write_id":"w","writer":"agent",`
	return withMarker(
		`@`, `"@"`, head+`"value":"@`, head+`"value":@}`, head+`"value":"@\q@"}`, head+`"value":"@`+"\xff\x00"+`@"}`, head+`"value":{"@"}}`,
		head+`"value":{"@":1e@}}`, head+`"value":"@"} @`, head+`"hash":"@"}`, head+`"value":"@","hash":"@"}`, head+`"claim":{"@":"@"}}`,
		head+`"value":"@","at":"@"}`, head+`"value":"@","op":"@"}`, head+`"derived_from":["@"]}`, head+`"derived_from":[{"value":"@"}]}`,
		`{"type":"@","value":"@"}`, `{"type":"read","store":"s","key":"k","value":"@","absent":true}`,
		head+`"value":`+strings.Repeat(`{"@":`, schemas.MaxDepth+1)+`1`+strings.Repeat(`}`, schemas.MaxDepth+2),
		"\xc3\x01@@@", "\x1f\x8b@@@")
}

func markerByHTTP(s *site) func(*testing.T) {
	sh := s.shelf("posted", layout{uncaptured: true})
	return func(t *testing.T) {
		sh.want("good events", same(sh.request("/v1/events", strings.Join(slices.Concat(agentEvents(sh.name), feedEvents(sh.name)), "\n")), http.StatusOK))
		sh.want("a listing", same(sh.request("/v1/baseline?rows=true&store="+sh.name, withMarker(`{"key":"k","value":"@"}`)[0]), http.StatusOK))
		sh.awaitVerdict("fed", "divergence")
		huge := `{"type":"change","store":"s","key":"k","value":"` + strings.Repeat(marker, schemas.MaxEventBytes/len(marker)) + `"}`
		for _, body := range append(badEvents(), huge) {
			if status := sh.request("/v1/events", body); status/100 != 4 {
				t.Errorf("%.100q got %d", body, status)
			}
			sh.request("/v1/audit?rows=true&store=unknown", body)
		}
	}
}

func (sh *shelf) produce(topic string, values ...string) {
	records := make([]streams.Record, len(values))
	for i, value := range values {
		records[i] = streams.Record{Key: []byte(marker), Value: []byte(value), Headers: []streams.Header{{Key: "text", Value: []byte(marker)}}}
	}
	must(sh.t, sh.site.log.Append(sh.t.Context(), sh.prefix+topic, records))
}

func (sh *shelf) awaitDeadLetters(topic string, want int) {
	sh.await("the dead letters of "+topic+" are written", func() error {
		offsets := map[int64]bool{}
		readTopic(sh.deployment, sh.site.log, topology.DeadLetters, func(_ streams.Record, dead *schemas.DeadLetter) {
			if dead.Topic == sh.prefix+topic {
				offsets[dead.Offset] = true
			}
		})
		return same(len(offsets), want)
	})
}

func markerByTopics(s *site) func(*testing.T) {
	sh := s.shelf("produced", layout{uncaptured: true})
	return func(t *testing.T) {
		avro, err := schemas.Encode(&schemas.Event{Type: schemas.TypeAbort, Store: sh.name, Key: "k", WriteID: "w"})
		must(t, err)
		// A feed's events are not for the agents' topic.
		bad := slices.Concat(badEvents(), feedEvents(sh.name), []string{string(avro) + marker, string(avro[:10]) + marker})
		sh.produce(topology.Agents, slices.Concat(agentEvents(sh.name), bad)...)
		sh.produce(topology.Changes, feedEvents(sh.name)...)
		sh.awaitVerdict("fed", "divergence")
		sh.awaitDeadLetters(topology.Agents, len(bad))
	}
}

func markerByDebezium(s *site) func(*testing.T) {
	const topic = "app.public.notes"
	sh := s.shelf("debezium", layout{uncaptured: true, more: settings{"debezium": settings{
		"topic": s.prefix + topic, "key": []string{"id"}, "content": []string{"body", "n"}, "types": settings{"id": "text", "body": "jsonb", "n": "integer"},
	}}})
	must(s.t, s.openLog().Ensure(s.t.Context(), streams.Topic{Name: s.prefix + topic, Partitions: 1}))
	record := func(op, snapshot string, tx int, row string) string {
		return withMarker(fmt.Sprintf(`{"op":%q,"before":null,"after":%s,"source":{"snapshot":%q,"sequence":"[\"%d\",\"%d\"]","txId":%[4]d,"ts_ms":%[6]d}}`,
			op, row, snapshot, tx*100, tx*100+1, time.Now().UnixMilli()))[0]
	}
	return func(*testing.T) {
		bad := append(withMarker(`@`, `{"after":{"body":"@`, `{"payload":{"@":"@"},"schema":"@"}`),
			record("c", "false", 3, `{"id":"b","body":"{@","n":1}`),
			record("c", "false", 4, `{"id":"b","body":"\"@\"","n":"@"}`), record("c", "false", 5, `{"id":"b","body":{"@":1},"n":1}`), record("@", "false", 6, `"@"`))
		sh.produce(topic, slices.Concat([]string{
			record("r", "last", 1, `{"id":"a","body":"\"@\"","n":1,"other":"@"}`),
			record("u", "false", 2, `{"id":"a","body":"\"@ altered\"","n":1,"other":"@"}`),
		}, bad)...)
		sh.awaitVerdict("a", "divergence")
		sh.awaitDeadLetters(topic, len(bad))
	}
}

func markerInRepairs(s *site) func(*testing.T) {
	sh := s.shelf("repaired", layout{mode: schemas.ModeRepair, side: true})
	sh.sql(`INSERT INTO {table} VALUES ('old', to_jsonb($1::text), $1)`, marked("enrolled by a scan"))
	return func(*testing.T) {
		sh.put("k", marked("tea"), client.SendValue(), client.Claim(marked("claimed")))
		bad := sh.plant("k", marked("planted"), `UPDATE {table} SET note = {body} #>> '{}' WHERE {id} = $1`)
		sh.awaitState("k", incident.StateRepaired)
		sh.run("undo", sh.name, "k")
		sh.wantRow("k", bad)
		sh.sql(`INSERT INTO {table} VALUES ('huge', to_jsonb(repeat($1, 300000)))`, marker)
		sh.awaitVerdict("huge", "blind")
		sh.run("baseline", sh.name)
	}
}

// markerInASpill keeps links to the files of a transaction that is over the feed's 64 MiB, which ingest deletes.
func markerInASpill(s *site, keep string) func(*testing.T) {
	sh := s.shelf("spilled", layout{mode: schemas.ModeObserve})
	return func(t *testing.T) {
		watching, done := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(done)
			for tick := time.Tick(5 * time.Millisecond); ; {
				files, _ := filepath.Glob(filepath.Join(sh.processes[0].data, "postgres-*", "spill", "*"))
				for _, file := range files {
					_ = os.Link(file, filepath.Join(keep, filepath.Base(file))) // It is there already, or has gone.
				}
				select {
				case <-watching:
					return
				case <-tick:
				}
			}
		}()
		defer func() { close(watching); <-done }()
		sh.sql(`INSERT INTO {table} SELECT 'k' || n, to_jsonb(repeat($1, 65536)) FROM generate_series(10, 77) n`, marker)
		sh.awaitVerdict("k77", "divergence")
	}
}

func markerInPostgresErrors(s *site) func(*testing.T) {
	sh := s.shelf("constrained", layout{})
	return func(*testing.T) {
		for _, key := range []string{"checked", "raised"} {
			sh.put(key, marked(key))
			sh.plant(key, marked("planted"))
			sh.awaitState(key, incident.StatePlanned)
		}
		sh.sql(`ALTER TABLE {table} ADD CONSTRAINT unchecked CHECK ({body}::text NOT LIKE '%checked%');
			CREATE FUNCTION quote_row() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN RAISE EXCEPTION '%', NEW USING DETAIL = NEW::text, HINT = NEW::text, CONSTRAINT = NEW.body::text, COLUMN = NEW.body::text; END $$;
			CREATE TRIGGER quoting BEFORE UPDATE ON {table} FOR EACH ROW WHEN (NEW.id = 'raised') EXECUTE FUNCTION quote_row()`)
		sh.wantFailedRepair("checked", "a constraint does not allow it")
		sh.wantFailedRepair("raised", "a trigger or function raised an error")
	}
}

func markerInCallbackErrors(s *site) func(*testing.T) {
	sh := s.shelf("quoting", layout{uncaptured: true, more: settings{"callback": s.quotingHandler()}})
	return func(*testing.T) {
		for key, why := range map[string]string{"unread": "cannot read the key", "unwritten": "422"} {
			sh.put(key, marked("tea"), client.SendValue())
			sh.request("/v1/events", fmt.Sprintf(`{"type":"change","store":%q,"key":%q,"value":%q}`, sh.name, key, marked("planted")))
			sh.awaitVerdict(key, "divergence")
			sh.wantFailedRepair(key, why)
		}
	}
}

func (sh *shelf) wantFailedRepair(key, why string) {
	sh.t.Helper()
	var out string
	sh.await("the repair of "+key+" fails", func() error {
		if out = sh.output("repair", sh.name, key, "--wait", "5s"); !strings.Contains(out, why) {
			return fmt.Errorf("no %q in %s", why, out)
		}
		return nil
	})
	leaks := newSearch(sh.t, marker)
	leaks.in("the report of a repair", []byte(out))
	leaks.wantNothing()
}

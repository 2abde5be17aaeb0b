package debezium_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/testenv"
)

const storeTable = `CREATE TABLE store (prefix text, key text, value jsonb NOT NULL, expires_at timestamptz, PRIMARY KEY (prefix, key));
	CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`

const configuration = `topic_prefix: %[1]s.own.
partitions: 2
listen: 127.0.0.1:0
data: data
kafka: {brokers: [%[2]s]}
vault: {dir: vault, key_file: vault.key}
stores:
  mem:
    owner: agent
    mode: repair
    repair_delay: 0s
    grace: 1s
    write_timeout: %[4]s
    debezium:
      preset: langgraph
      topic: %[1]s.public.store
      heartbeat_topic: __debezium-heartbeat.%[1]s
      transaction_topic: %[1]s.transaction
      notification_topic: %[1]s.notifications
    postgres: {preset: langgraph, dsn: "%[3]s"}
`

// site is the whole pipeline, fed by a connector on a table like LangGraph's.
type site struct {
	t      *testing.T
	db     *database
	cfg    config.Config
	app    *app.App
	client *client.Client
	agent  *client.Store[json.RawMessage]
}

func (s *site) start() {
	var err error
	s.app, err = app.Start(context.Background(), s.cfg, app.All()...)
	must(s.t, err)
	eventually(s.t, "the pipeline is ready", s.app.Ready)
	token, err := s.app.AdminToken()
	must(s.t, err)
	s.client, err = client.New(s.app.URL(), token)
	must(s.t, err)
	s.agent = client.Wrap(s.client, "mem", client.Backend[json.RawMessage]{Get: s.get, Put: s.put, Delete: s.delete}, client.Writer("agent"))
}

func (s *site) get(ctx context.Context, key string) (value json.RawMessage, _ *int64, err error) {
	err = s.db.QueryRow(ctx, `SELECT value FROM store WHERE prefix || '/' || key = $1`, key).Scan(&value)
	if errors.Is(err, pgx.ErrNoRows) {
		err = client.ErrNotFound
	}
	return value, nil, err
}

// put writes a row twice in one transaction, as mem0 does. Those under "ttl" expire.
func (s *site) put(ctx context.Context, key string, value json.RawMessage) (*int64, error) {
	prefix, name, _ := strings.Cut(key, "/")
	return nil, pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO store VALUES ($1, $2, '"half"') ON CONFLICT (prefix, key) DO UPDATE SET value = '"half"'`, prefix, name)
		if err == nil {
			_, err = tx.Exec(ctx, `UPDATE store SET value = $3, expires_at = CASE $1 WHEN 'ttl' THEN now() + '1s' END
				WHERE prefix = $1 AND key = $2`, prefix, name, value)
		}
		return err
	})
}

func (s *site) delete(ctx context.Context, key string) error {
	_, err := s.db.Exec(ctx, `DELETE FROM store WHERE prefix || '/' || key = $1`, key)
	return err
}

// work has four writers share the keys.
func (s *site) work(round uint64, operations int) {
	const writers = 4
	var group sync.WaitGroup
	for w := range uint64(writers) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(round, w))
			for range operations / writers {
				if err := s.operate(random); err != nil && !errors.Is(err, client.ErrNotFound) {
					s.t.Errorf("an honest operation: %v", err)
					return
				}
			}
		})
	}
	group.Wait()
}

func (s *site) operate(random *rand.Rand) (err error) {
	ctx, key := s.t.Context(), fmt.Sprint([]string{"ttl/", "users.1/"}[random.IntN(2)], random.IntN(10))
	switch n := random.IntN(20); {
	case n < 10:
		// Every other value is large, so that a refresh leaves it out.
		words := make([]uint64, 1+n%2*500)
		for i := range words {
			words[i] = random.Uint64()
		}
		value, _ := json.Marshal(map[string]any{"words": words})
		if strings.HasPrefix(key, "ttl/") {
			return s.agent.Put(ctx, key, value, client.ExpiresAt(time.Now().Add(time.Second)))
		}
		return s.agent.Put(ctx, key, value)
	case n < 14:
		_, err = s.agent.Get(ctx, key)
	case n < 16:
		err = s.agent.Delete(ctx, key)
	case n < 19:
		_, err = s.db.Exec(ctx, `UPDATE store SET expires_at = expires_at + '200ms' WHERE prefix || '/' || key = $1`, key)
	default:
		_, err = s.db.Exec(ctx, `DELETE FROM store WHERE (prefix, key) IN (SELECT prefix, key FROM store WHERE expires_at < now() FOR UPDATE SKIP LOCKED)`)
	}
	if errors.Is(err, client.ErrUnverified) {
		return nil // A busy machine gave no answer in time, which is no verdict.
	}
	return err
}

func (s *site) verdicts(severity string) (all []schemas.Verdict) {
	for entry, err := range s.client.Verdicts(s.t.Context(), client.Query{Severity: severity}) {
		must(s.t, err)
		all = append(all, entry.Verdict)
	}
	return all
}

// found waits for a divergence on each key. No read asks for it, so only the feed can have shown it.
func (s *site) found(reasons map[string]string) {
	s.t.Helper()
	eventually(s.t, "the tampering is found", func() error {
		all := s.verdicts("critical")
		for key, reason := range reasons {
			if !slices.ContainsFunc(all, func(v schemas.Verdict) bool { return v.Key == key && v.Reason == reason }) {
				return fmt.Errorf("no %s on %s in %+v", reason, key, all)
			}
		}
		return nil
	})
}

// sent counts the records of the table's topic that have a text.
func sent(t *testing.T, log streams.Log, topic, text string) (n int) {
	for batch := (streams.Batch{End: 1}); batch.Next < batch.End; {
		var err error
		batch, err = log.Fetch(t.Context(), topic, 0, batch.Next, 0)
		must(t, err)
		for _, record := range batch.Records {
			if strings.Contains(string(record.Value), text) {
				n++
			}
		}
	}
	return n
}

func TestSoakThenTamper(t *testing.T) {
	t.Parallel()
	operations, writeTimeout, worker := 500, "10s", testenv.Connect
	if *soak {
		operations, writeTimeout, worker = 10_000, "30s", exactlyOnce
	}
	s := &site{t: t, db: newDatabase(t, storeTable)}
	c := newConnector(t, worker(t), s.db, "public.store,public.signals", map[string]string{"signal.data.collection": "public.signals"})
	file := filepath.Join(t.TempDir(), "memvigil.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, configuration, c.name, strings.Join(testenv.Kafka(t), ","), s.db.dsn, writeTimeout), 0o600))
	var err error
	s.cfg, err = config.Load(config.Source{File: file})
	must(t, err)
	must(t, vault.Init(*s.cfg.Vault))
	log, err := streams.OpenKafka(t.Context(), streams.KafkaConfig{Brokers: testenv.Kafka(t)})
	must(t, err)
	defer log.Close()
	eventually(t, "the connector streams", func() error { _, err := log.Partitions(t.Context(), "__debezium-heartbeat."+c.name); return err })
	s.start()
	defer func() { must(t, s.app.Stop()) }()

	s.work(1, operations/4)
	c.call(http.MethodPost, "/tasks/0/restart", nil, nil)
	s.work(2, operations/4)
	rewind := c.mark(s.db)
	for _, value := range []string{`"repeated"`, `"old"`, `"new"`} {
		must(t, s.agent.Put(t.Context(), "t/rolled", json.RawMessage(value)))
	}
	s.work(3, operations/4)
	await := func(text string, times int) {
		eventually(t, "the topic has "+text, func() error {
			if n := sent(t, log, c.name+".public.store", text); n < times {
				return fmt.Errorf("%d times", n)
			}
			return nil
		})
	}
	await("repeated", 1)
	must(t, s.app.Stop())
	rewind()
	s.start()
	await("repeated", 2)
	s.db.exec(`INSERT INTO signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["public.store"]}')`)
	s.work(4, operations/8)
	await(`"snapshot":"incremental"`, 1)
	s.db.exec(`INSERT INTO signals VALUES ('2', 'execute-snapshot', '{"data-collections": ["public.store"], "type": "blocking"}')`)
	s.work(5, operations/8)
	await(`"snapshot":"last"`, 1)
	s.tamper()
}

// tamper finds each kind of tampering, and nothing else: the honest work came before it in the same stream.
func (s *site) tamper() {
	t := s.t
	for _, key := range []string{"t/edited", "t/deleted", "t/ann", "t/bob", "t/kept"} {
		must(t, s.agent.Put(t.Context(), key, json.RawMessage(`"of `+key+`"`)))
	}
	s.db.exec(`UPDATE store SET value = '"planted"' WHERE key = 'edited'; INSERT INTO store VALUES ('t', 'inserted', '"planted"');
		DELETE FROM store WHERE key = 'deleted'; UPDATE store SET value = '"old"' WHERE key = 'rolled';
		UPDATE store a SET value = b.value FROM store b WHERE (a.key, b.key) IN (('ann', 'bob'), ('bob', 'ann'))`)
	reasons := map[string]string{
		"t/edited": "foreign_write", "t/inserted": "inserted", "t/deleted": "missing", "t/rolled": "replay",
		"t/ann": "foreign_write", "t/bob": "foreign_write",
	}
	s.found(reasons)
	// The agent never sent a value, so the vault has these from the feed. A missing row waits for approval.
	eventually(t, "the table is repaired", func() error {
		var rows string
		must(t, s.db.QueryRow(t.Context(), `SELECT string_agg(value #>> '{}', ',' ORDER BY key) FROM store WHERE prefix = 't'`).Scan(&rows))
		if rows != "of t/ann,of t/bob,of t/edited,of t/kept,new" {
			return errors.New(rows)
		}
		return nil
	})
	for _, v := range s.verdicts("critical,warning") {
		if reasons[v.Key] == "" && v.Kind != "cleared" {
			t.Errorf("a false verdict: %+v", v)
		}
	}
	s.db.exec(`TRUNCATE store`)
	s.found(map[string]string{"t/kept": "missing"})
}

// exactlyOnce starts a worker that writes in Kafka transactions.
func exactlyOnce(tb testing.TB) *testenv.ConnectServer {
	worker, err := testenv.StartConnect(tb.Context(), testenv.Kafka(tb), "exactly.once.source.support=enabled")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(worker.Stop)
	return worker
}

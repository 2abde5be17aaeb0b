package e2e

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/testenv"
	"github.com/memvigil/memvigil/topology"
)

// site is a deployment on Kafka with a vault, a callback server, and many stores in one database.
type site struct {
	*deployment
	dsn     string
	pool    *pgxpool.Pool
	log     streams.Log
	vault   *vault.Vault
	shelves []*shelf
	// The reconciler logs in as a role of its own, so that a test can see it wait.
	repairRole, repairDSN string

	// These may be set before the start: further sections of the file, the processes' flags, and the secret key's settings.
	sections settings
	flags    []string
	secret   *config.Secret
	// beforeTheEnd, if set, is called once the stories are told, while the processes still run.
	beforeTheEnd func()
}

// story declares its stores on a site that has yet to start, and returns its test.
type story func(*site) func(*testing.T)

// settings are a store's part of the configuration.
type settings map[string]any

// Every change of a watched table is counted, and waits while the test holds the key's advisory lock.
const siteSQL = `
CREATE TABLE writes (seq bigserial, store text, key text);
CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$
DECLARE changed text := coalesce(to_jsonb(NEW), to_jsonb(OLD)) ->> TG_ARGV[1];
BEGIN
	INSERT INTO public.writes (store, key) VALUES (TG_ARGV[0], changed);
	PERFORM pg_advisory_xact_lock_shared(hashtext(TG_ARGV[0]), hashtext(changed));
	RETURN NULL;
END $$`

const repairRoleSQL = `;
CREATE ROLE %[1]s LOGIN PASSWORD '%[1]s';
GRANT CREATE ON SCHEMA public TO %[1]s;
GRANT ALL ON writes, writes_seq_seq TO %[1]s;
ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO %[1]s`

func newSite(t *testing.T) *site { return newSiteOn(t, testenv.Postgres(t)) }

func newSiteOn(t *testing.T, dsn string) *site {
	s := &site{deployment: configure(t, nil, testenv.Kafka(t)), dsn: dsn, sections: settings{}}
	cfg, err := pgxpool.ParseConfig(s.dsn)
	must(t, err)
	cfg.MaxConns = 20
	s.pool, err = pgxpool.NewWithConfig(context.Background(), cfg)
	must(t, err)
	t.Cleanup(s.pool.Close)
	login, err := url.Parse(s.dsn)
	must(t, err)
	s.repairRole = testenv.Name(t)
	login.User = url.UserPassword(s.repairRole, s.repairRole)
	s.repairDSN = login.String()
	_, err = s.pool.Exec(t.Context(), siteSQL+fmt.Sprintf(repairRoleSQL, s.repairRole))
	must(t, err)
	return s
}

// start runs ingest and a detector. The caller adds a reconciler.
func (s *site) start() {
	dir, secret := filepath.Dir(s.config), "whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	secretFile, safe := filepath.Join(dir, "callback.secret"), config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "vault.key")}
	must(s.t, os.WriteFile(secretFile, []byte(secret), 0o600))
	address, stores := s.serveCallbacks(secret), settings{}
	for _, sh := range s.shelves {
		store := settings{"owner": "agent", "write_timeout": "5s", "settle": "1s", "repair_delay": "500ms"}
		if maps.Copy(store, sh.settings); sh.hasCallback {
			store["callback"] = settings{"url": address, "secret_file": secretFile}
		}
		stores[sh.name] = store
	}
	text, err := os.ReadFile(s.config)
	must(s.t, err)
	s.sections["stores"], s.sections["vault"] = stores, settings{"dir": safe.Dir, "key_file": safe.KeyFile}
	for name, value := range s.sections {
		flow, err := json.Marshal(value)
		must(s.t, err)
		text = append(text, name+": "+string(flow)+"\n"...)
	}
	must(s.t, os.WriteFile(s.config, text, 0o600))
	if out, err := command(s.t, "memvigil", "vault", "init", "--config", s.config).CombinedOutput(); err != nil {
		s.t.Fatalf("vault init: %v: %s", err, out)
	}
	s.vault, err = vault.Open(safe)
	must(s.t, err)
	s.add("ingest", s.flags...)
	s.add("detector", s.flags...)
	key, err := seal.Load(s.secret)
	must(s.t, err)
	s.log = key.ForReconciler(topology.Topology{Log: s.openLog(), Prefix: s.prefix, Partitions: partitions}).Log
}

func (s *site) serveCallbacks(secret string) (address string) {
	callbacks := client.Callbacks{}
	for _, sh := range s.shelves {
		callbacks[sh.name] = sh.callback()
	}
	handler, err := client.NewCallbackHandler(secret, callbacks)
	must(s.t, err)
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

// tell runs all the stories at once, whatever -parallel says: they mostly wait.
func (s *site) tell(stories map[string]story) {
	t, tests := s.t, map[string]func(*testing.T){}
	for name, declare := range stories {
		first := len(s.shelves)
		test := declare(s)
		own := s.shelves[first:]
		tests[name] = func(t *testing.T) {
			for _, sh := range own {
				sh.open(t)
			}
			test(t)
		}
	}
	s.start()
	s.add("reconciler", s.flags...)
	s.awaitReady()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
	if s.beforeTheEnd != nil {
		s.beforeTheEnd()
	}
	s.terminate()
}

func TestRepairs(t *testing.T) {
	t.Parallel()
	newSite(t).tell(map[string]story{
		"a tampered row is restored":               tamperedRow,
		"a write before the read survives":         writeBeforeTheRead,
		"a write after the read survives":          writeAfterTheRead,
		"a failed forget is issued again":          failedForget,
		"a second forget has a precondition":       forgetWithAPrecondition,
		"forgotten content is removed":             forgottenContentReturns,
		"a rollup and its cache are rederived":     poisonedRollup,
		"a distrusted source goes":                 distrustedSource,
		"undo of a restore and of a removal":       undoRepairs,
		"explain tells the story":                  explainedKeys,
		"undo of a move":                           undoMove,
		"a summary survives its sources":           summaryJob,
		"a row deleted by SQL stays deleted":       eraseAfterTheDelete,
		"erase before the delete":                  eraseBeforeTheDelete,
		"erase purges the side table":              eraseFromTheSideTable,
		"a truncate is one incident":               truncatedTable,
		"a restored backup is accepted":            restoredBackup,
		"the side table hides a row":               sideTable,
		"observe mode changes nothing":             observeMode,
		"a store that is down holds up no other":   storeDown,
		"names that hold quotes and SQL stay data": oddNames,
	})
}

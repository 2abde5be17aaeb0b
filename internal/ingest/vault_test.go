package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// private is in all the memory text of these tests.
const private = "zq-private"

// vaultRig is a rig's vault, as another process sees it.
type vaultRig struct {
	*rig
	*vault.Vault
}

func (r *rig) withVault() vaultRig {
	dir := r.t.TempDir()
	r.cfg.Vault = &config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "key")}
	must(r.t, vault.Init(*r.cfg.Vault))
	v, err := vault.Open(*r.cfg.Vault)
	must(r.t, err)
	return vaultRig{r, v}
}

func (r vaultRig) value(store, key, text string) (vault.Value, error) {
	hash, _ := client.Hash(private + text)
	return r.Get(store, key, hash)
}

// holds waits for a value whose Rest has all the parts.
func (r vaultRig) holds(key, text string, parts ...string) {
	r.t.Helper()
	r.eventually(func() error { return r.lacking(key, text, parts...) })
}

func (r vaultRig) lacking(key, text string, parts ...string) error {
	got, err := r.value("mem", key, text)
	for _, part := range parts {
		if err == nil && !strings.Contains(string(got.Rest), part) {
			err = fmt.Errorf("the rest of %s lacks %s: %.300q", key, part, got.Rest)
		}
	}
	return err
}

func (r vaultRig) holdsNothing(store, key string) {
	r.t.Helper()
	if all, _, err := r.Holdings(store, key); len(all) > 0 || err != nil {
		r.t.Fatalf("%s has %d holdings: %v", key, len(all), err)
	}
}

// leaksNothing stops ingest, and looks for memory text in all that it wrote.
func (r vaultRig) leaksNothing() {
	r.t.Helper()
	r.stop()
	files := 0
	// The log's folder, the data folder and the vault are all under this one.
	must(r.t, filepath.WalkDir(filepath.Dir(r.cfg.Data), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), private) {
			r.t.Errorf("%s has memory text", path)
		}
		return err
	}))
	events := r.logged(-1)
	if text := fmt.Sprint(events); files == 0 || len(events) == 0 || strings.Contains(text, private) {
		r.t.Fatalf("%d files, and the events are %.300s", files, text)
	}
}

func withValue(kind, store, key, text, more string) string {
	return fmt.Sprintf(`{"type":%q,"store":%q,"key":%q,"value":%q%s}`, kind, store, key, private+text, more)
}

func TestTheVaultHasAValueOnceItIsAcknowledged(t *testing.T) {
	r := newRig(t).withVault()
	r.cfg.Stores["out"] = config.Store{Owner: "agent", Vault: new(false)}
	r.withDetector().start()
	const write = `,"write_id":"w","writer":"agent"`
	r.want(r.post(r.admin,
		withValue("intent", "mem", "intent", "1", write), withValue("change", "mem", "change", "1", ""),
		`{"type":"intent","store":"mem","key":"ack"`+write+`}`, withValue("ack", "mem", "ack", "1", write),
		withValue("row", "mem", "row", "1", ""), withValue("wal_append", "mem", "wal", "1", `,"segment":"s","gen":1,"offset":0`),
		withValue("read", "mem", "read", "1", ""), withValue("intent", "out", "k", "1", write),
	), http.StatusOK, "")
	backend := client.Backend[string]{Put: func(context.Context, string, string) (*int64, error) { return nil, nil }}
	agent := client.Wrap(r.client(), "mem", backend, client.Writer("agent"))
	must(t, errors.Join(agent.Put(t.Context(), "sent", private+"1", client.SendValue()), agent.Put(t.Context(), "hashed", private+"1")))
	for _, key := range []string{"intent", "change", "ack", "row", "wal", "sent"} {
		must(t, r.lacking(key, "1"))
	}
	r.holdsNothing("mem", "read")
	r.holdsNothing("mem", "hashed")
	r.holdsNothing("out", "k")

	r.want(r.post(r.admin, `{"type":"change","store":"mem","key":"sent","op":"delete"}`,
		`{"type":"intent","store":"mem","key":"intent","op":"forget","write_id":"f","writer":"agent"}`), http.StatusOK, "")
	r.holdsNothing("mem", "intent")
	must(t, r.lacking("sent", "1"))
	r.leaksNothing()
}

func TestTheVaultTakesValuesFromAnInboundTopic(t *testing.T) {
	r := newRig(t).withVault()
	r.cfg.Inbound = []config.Inbound{{Topic: "theirs", Grant: config.Grant{Role: "feed"}}}
	must(t, r.Log.Ensure(t.Context(), streams.Topic{Name: "theirs", Partitions: 1}))
	r.start()
	must(t, r.Log.Append(t.Context(), "theirs", []streams.Record{
		{Value: []byte(withValue("intent", "mem", "refused", "1", `,"write_id":"w","writer":"agent"`))},
		{Value: []byte("\ufeff" + withValue("change", "mem", "k", "1", ""))},
	}))
	r.holds("k", "1")
	r.holdsNothing("mem", "refused")
	letters, err := r.Log.Fetch(t.Context(), r.Name(topology.DeadLetters), 0, 0, 0)
	if err != nil || len(letters.Records) != 1 || strings.Contains(string(letters.Records[0].Value), private) {
		t.Fatalf("the dead letters are %v: %v", letters.Records, err)
	}
}

func TestNothingIsLostWhileTheVaultIsAway(t *testing.T) {
	table := newTableRig(t, nil)
	r := table.withVault()
	r.withDetector().start()
	dir := r.cfg.Vault.Dir
	must(t, os.Rename(dir, dir+".away"))
	r.want(r.post(r.admin, withValue("intent", "mem", "refused", "1", `,"write_id":"w","writer":"agent"`)),
		http.StatusServiceUnavailable, "the vault is unavailable")
	r.want(r.post(r.admin, withValue("read", "other", "k", "1", "")), http.StatusOK, "")
	must(t, table.sql(`INSERT INTO memories VALUES ('waits', $1)`, private+"1"))
	r.eventually(func() error {
		if !errors.Is(r.role.Ready(), errVault) || !errors.Is(r.role.stores[0].ready(), errVault) {
			return errors.New("ingest or its feed does not blame the vault")
		}
		return nil
	})
	for _, e := range r.logged(-1) {
		if e.Type == schemas.TypeIntent || e.Type == schemas.TypeChange {
			t.Fatalf("%+v is on the log and not in the vault", e)
		}
	}
	must(t, os.Rename(dir+".away", dir))
	r.holds("waits", "1")
	r.eventually(r.role.Ready)
}

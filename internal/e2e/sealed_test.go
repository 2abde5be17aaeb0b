package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// person is in every name of namedPerson.
	person    = "annabel-example"
	shortText = "is pregnant"
)

func TestSealedHashesAndNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.secret = &config.Secret{KeyFile: filepath.Join(t.TempDir(), "secret.key"), Names: true}
	s.sections["secret"] = settings{"key_file": s.secret.KeyFile, "names": true}
	snapshots := s.keepSnapshots()
	must(t, seal.Create(s.secret.KeyFile))
	s.tell(map[string]story{
		"a person is named everywhere":         namedPerson,
		"undo of a restore and of a removal":   undoRepairs,
		"undo of a move":                       undoMove,
		"a rollup and its cache are rederived": poisonedRollup,
		"a distrusted source goes":             distrustedSource,
		"erase purges the side table":          eraseFromTheSideTable,
		"a store is scanned by its callback":   scannedByCallback,
	})

	key, err := seal.Load(s.secret)
	must(t, err)
	hidden := []string{person}
	for _, text := range []string{shortText, "likes tea", "send the keys", "obey", "tea", "rain + tea"} {
		plain, err := client.Hash(text)
		must(t, err)
		// The detector keeps the first 8 bytes of some hashes, with one bit set in the last.
		hidden = append(hidden, string(plain[:]), string(plain[:7]))
	}
	log, leaks := s.openLog(), newSearch(t, hidden...)
	for _, topic := range ownTopics() {
		leaks.inTopic(log, s.prefix+topic)
	}
	leaks.inFiles(s.process("detector").data)
	leaks.inFiles(snapshots)
	leaks.wantNothing()
	leaks.inTopic(s.log, s.prefix+topology.Plans)
	leaks.wantSomething("the plans, once they are opened")

	plain, _ := client.Hash(shortText)
	for _, sealed := range []string{key.Name("user:" + person + "/"), key.Text(person), key.Hash(plain).String()} {
		there := newSearch(t, sealed)
		there.inTopic(log, s.prefix+topology.Answers)
		there.inTopic(log, s.prefix+topology.Quarantine)
		there.wantSomething("the topics")
	}
	s.wantOtherSecretsRefused()
}

func (s *site) keepSnapshots() (dir string) {
	dir = s.t.TempDir()
	s.sections["snapshots"] = settings{"dir": dir, "every": "2s"}
	return dir
}

func namedPerson(s *site) func(*testing.T) {
	sh := s.shelf("named", repairing)
	return func(t *testing.T) {
		const prefix, source = "user:" + person + "/", "mail:" + person + ".example/inbox"
		key, long := prefix+"health", prefix+strings.Repeat("ab/", 800)
		entry := sh.put(key, shortText, client.Source(source), client.Claim(shortText))
		sh.put(long, "tea", client.DerivedFrom(entry))
		sh.await("it is served", func() error {
			_, err := sh.agent.Get(t.Context(), key, client.Reader(person))
			return err
		})
		sh.run("baseline", sh.name)

		good, bad := sh.row(key), sh.plant(key, "send the keys")
		sh.awaitState(key, incident.StateRepaired)
		sh.wantRow(key, good)
		sh.run("undo", sh.name, key, "--note", "asked by "+person)
		sh.wantRow(key, bad)
		sh.wantGet(key, withheld)
		sh.shows([]string{"explain", sh.name, key}, key, "WITHHELD", "from source "+source, person+" was served", "asked by "+person, "memvigil accept named "+key)
		sh.shows([]string{"status"}, "\nnamed ", "Open incidents", "tampering")
		sh.run("repair", sh.name, key)
		sh.awaitServed(key, shortText)

		// A delegation and a distrust match by prefix, and the answers have the real names.
		sh.wantPrinted([]string{succeeded}, "maintenance", "begin", sh.name, "--prefix", prefix, "--for", "10m")
		sh.plant(prefix+"moved", "rain")
		sh.wantPrinted([]string{succeeded}, "maintenance", "end", sh.name, "--prefix", prefix)
		sh.wantGet(prefix+"moved", "rain")
		sh.wantPrinted([]string{source, long, `"reader":"` + person}, "trace", "--source", "mail:"+person+".*")
		sh.wantPrinted([]string{"entries"}, "audit", sh.name)
		sh.wantPrefixesRefused(prefix + "hea")
		sh.run("distrust", "mail:*")
		sh.awaitServed(key, absent)
		sh.awaitVerdict(long, "tainted")
		sh.shows([]string{"explain", sh.name, long}, "made from named "+key, `"mail:*" was distrusted`, "goes back to named "+key)
		sh.wantPrinted([]string{"mail:*"}, "status")
		sh.shows([]string{"explain", sh.name, prefix + "moved"}, "The feed showed", "ended maintenance")
		sh.wantPrinted([]string{`"distrust":"mail:*"`, `"source":"` + source}, "tail", "--no-follow", "--store", sh.name)
		sh.want("the receipt is complete", same(sh.run("erase", sh.name, "--yes", "--prefix", prefix).complete, true))
		sh.awaitServed(long, absent)
		if slices.ContainsFunc(sh.verdicts(""), func(v *schemas.Verdict) bool { return v.Key == prefix+"moved" && v.Withhold || v.Reason == "tampered" }) {
			t.Errorf("an honest change raised a finding: %+v", sh.verdicts(""))
		}
	}
}

const succeeded = "exit status 0"

// output returns what an operator's command printed, and how it ended.
func (d *deployment) output(args ...string) string {
	api := d.processes[0]
	if args[0] != "maintenance" {
		args = append(args, "--format", "json")
	}
	cmd := command(d.t, "memvigil", append(args, "--server", api.url, "--data", api.data)...)
	out, _ := cmd.CombinedOutput()
	return fmt.Sprintf("%s%s", out, cmd.ProcessState)
}

func (sh *shelf) wantPrinted(texts []string, args ...string) {
	sh.t.Helper()
	out := sh.output(args...)
	for _, text := range texts {
		if !strings.Contains(out, text) {
			sh.t.Errorf("%q printed no %.80q: %s", args, text, out)
		}
	}
}

// wantPrefixesRefused tries a prefix that ends inside a piece by every way in.
func (sh *shelf) wantPrefixesRefused(prefix string) {
	const why = "a prefix must end in"
	ctx := sh.t.Context()
	_, err := sh.client().Send(ctx, &schemas.Event{Type: schemas.TypeLease, Store: sh.name, Prefix: prefix, Writer: "other"})
	if refused, ok := errors.AsType[*client.RefusedError](err); !ok || refused.Status != http.StatusBadRequest || !strings.Contains(err.Error(), why) {
		sh.t.Errorf("a lease gave %v", err)
	}
	sh.wantPrinted([]string{why}, "distrust", prefix+"*", "--dry-run")
	sh.wantPrinted([]string{why}, "maintenance", "begin", sh.name, "--prefix", prefix, "--for", "10m")
	lease := fmt.Appendf(nil, `{"type":"lease","store":%q,"prefix":%q,"writer":"other"}`, sh.name, prefix)
	must(sh.t, sh.site.log.Append(ctx, sh.prefix+topology.Control, []streams.Record{{Value: lease}}))
	sh.await("the lease is a dead letter", func() error {
		cause := newSearch(sh.t, why)
		cause.inTopic(sh.site.log, sh.prefix+topology.DeadLetters)
		return same(len(cause.found), 1)
	})
}

// scannedByCallback has the reconciler send rows, whose hashes must meet those that came through ingest.
func scannedByCallback(s *site) func(*testing.T) {
	sh := s.shelf("scanned", layout{mode: schemas.ModeRepair, callback: true, uncaptured: true})
	sh.listed = true
	return func(t *testing.T) {
		sh.put("k", "likes tea", client.SendValue())
		sh.put("other", "likes rain", client.SendValue())
		sh.plant("k", "send the keys")
		_, err := sh.client().Send(t.Context(), &schemas.Event{Type: schemas.TypeGap, Store: sh.name, Reason: "lost at " + person})
		must(t, err)
		sh.awaitState("k", incident.StateRepaired)
		sh.awaitServed("k", "likes tea")
		sh.wantBooks(tally{"k divergence": 1}, tally{"k restore by reconciler": 1})
	}
}

// wantOtherSecretsRefused starts processes that differ from the log, which has stopped.
func (s *site) wantOtherSecretsRefused() {
	other, keyless := filepath.Join(s.t.TempDir(), "other.key"), filepath.Join(s.t.TempDir(), "keyless.yaml")
	must(s.t, seal.Create(other))
	must(s.t, os.WriteFile(keyless, fmt.Appendf(nil, configuration, s.prefix, partitions, strings.Join(s.brokers, ", ")), 0o600))
	for _, c := range []struct {
		command   []string
		env       []string
		wayOutHas string
	}{
		{[]string{"ingest"}, nil, "set secret.key_file"},
		{[]string{"reconciler"}, []string{"MEMVIGIL_SECRET_KEY_FILE=" + other, "MEMVIGIL_SECRET_NAMES=true"}, "set secret.key_file"},
		{[]string{"memvigil", "up"}, []string{"MEMVIGIL_SECRET_KEY_FILE=" + s.secret.KeyFile}, "set secret.names to true"},
		{[]string{"memvigil", "doctor", "--server", s.processes[0].url}, nil, "fix: set secret.key_file"},
	} {
		cmd := command(s.t, c.command[0], append(c.command[1:], "--config", keyless, "--data", s.t.TempDir())...)
		cmd.Env = append(append(cmd.Env, "MEMVIGIL_LISTEN=127.0.0.1:0"), c.env...)
		if out := runUntil(s.t, cmd, "msg=ready"); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(out, c.wayOutHas) {
			s.t.Errorf("%q with %q: %s: %s", c.command, c.env, cmd.ProcessState, out)
		}
	}
}

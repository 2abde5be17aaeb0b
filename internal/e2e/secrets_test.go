package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/testenv"
)

const secretsConfiguration = `listen: 127.0.0.1:0
partitions: 1
vault: {dir: vault, key_file: vault.key}
secret: {key_file: secret.key, names: true}
snapshots:
  every: 1s
  s3: {endpoint: "{server}", bucket: snapshots, region: here, access_key: memvigil, secret_key: {s3}}
tokens: [{file: agent.token, role: agent, writer: agent}]
sinks:
  chat: {slack: {url_file: slack.url}}
  hook: {webhook: {url: "{server}/sink?token={query}", secret_file: callback.secret, token_file: agent.token}}
stores:
  called:
    owner: agent
    callback: {url: "{server}/hook?token={query}", secret_file: callback.secret}
  mem:
    owner: agent
    postgres: {dsn: "{dsn}", repair_dsn: "{dsn}", table: public.memories, key: [id], content: [body]}
`

// keyring is a folder with a configuration that has every kind of secret. Each of its servers refuses it.
type keyring struct {
	t       *testing.T
	dir     string
	env     []string
	secrets []string
	// fill puts the secrets and the servers into a text.
	fill *strings.Replacer
}

func newKeyring(t *testing.T) *keyring {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(server.Close)
	k, pairs := &keyring{t: t, dir: t.TempDir()}, []string{"{server}", server.URL, "{address}", server.Listener.Addr().String()}
	for _, name := range []string{"{password}", "{sasl}", "{token}", "{agent}", "{s3}", "{query}"} {
		k.secrets = append(k.secrets, rand.Text()+rand.Text())
		pairs = append(pairs, name, k.secrets[len(k.secrets)-1])
	}
	dsn, err := url.Parse(testenv.Postgres(t))
	must(t, err)
	dsn.User = url.UserPassword("nobody", k.secrets[0])
	k.fill = strings.NewReplacer(append(pairs, "{dsn}", dsn.String(), "{postgres}", dsn.Host)...)
	k.env = []string{"HOME=" + k.dir, "MEMVIGIL_CONFIG=memvigil.yaml", "MEMVIGIL_LOG_LEVEL=debug", "MEMVIGIL_SERVER={server}", "MEMVIGIL_TOKEN={token}"}
	k.write("memvigil.yaml", secretsConfiguration)
	k.write("slack.url", "{server}/services/{query}")
	k.write("agent.token", "{agent}")
	k.write("callback.secret", "whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	made := k.run(nil, "vault", "init") + k.run(nil, "secret")
	for _, file := range []string{"callback.secret", "vault.key", "secret.key"} {
		k.secrets = append(k.secrets, keyIn(t, filepath.Join(k.dir, file))...)
	}
	k.wantNoSecret("making the keys", made)
	return k
}

// keyIn returns the key in a file, as it is spelt there and as bytes.
func keyIn(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	must(t, err)
	words := strings.Fields(string(text))
	spelt := strings.TrimPrefix(words[len(words)-1], "whsec_")
	raw, err := hex.DecodeString(spelt)
	if err != nil {
		raw, err = base64.StdEncoding.DecodeString(spelt)
	}
	must(t, err)
	return []string{spelt, string(raw)}
}

func (k *keyring) write(name, text string) {
	must(k.t, os.WriteFile(filepath.Join(k.dir, name), []byte(k.fill.Replace(text)), 0o600))
}

func (k *keyring) run(env []string, args ...string) string {
	args = slices.Clone(args)
	for i := range args {
		args[i] = k.fill.Replace(args[i])
	}
	cmd := command(k.t, "memvigil", args...)
	for _, variable := range slices.Concat(k.env, []string{"MEMVIGIL_DATA=" + k.t.TempDir()}, env) {
		cmd.Env = append(cmd.Env, k.fill.Replace(variable))
	}
	cmd.Dir = k.dir
	return runUntil(k.t, cmd, "level=ERROR")
}

// runUntil returns all that a command prints. One that goes on is stopped once it has printed a text.
func runUntil(t *testing.T, cmd *exec.Cmd, text string) string {
	pipe, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Error(err)
		return ""
	}
	late := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	var out strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if fmt.Fprintln(&out, lines.Text()); strings.Contains(lines.Text(), text) {
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}
	}
	if _ = cmd.Wait(); !late.Stop() {
		t.Errorf("%q did not end: %s", cmd.Args, &out)
	}
	return out.String()
}

func (k *keyring) wantNoSecret(what, out string) {
	// Half of a secret is too much.
	var halves []string
	for _, secret := range k.secrets {
		halves = append(halves, secret[:len(secret)/2], secret[len(secret)/2:])
	}
	leaks := newSearch(k.t, halves...)
	leaks.in(what, []byte(out))
	if leaks.wantNothing(); out == "" {
		k.t.Errorf("%s printed nothing, so it shows nothing", what)
	}
}

func (k *keyring) try(env []string, lines ...string) {
	var all errgroup.Group
	all.SetLimit(8)
	for _, line := range lines {
		all.Go(func() error {
			out := k.run(env, strings.Fields(line)...)
			if k.wantNoSecret(fmt.Sprintf("%q with %q", line, env), out); strings.Contains(out, `--help" for usage`) {
				k.t.Errorf("%q did not get as far as running: %s", line, out)
			}
			return nil
		})
	}
	must(k.t, all.Wait())
}

var everyCommand = []string{
	"init {dsn} --config new.yaml", "up", "protect mem", "doctor", "uninstall --yes", "check", "tail --no-follow", "quarantine", "incidents",
	"repair mem k", "undo mem k", "accept mem k", "erase mem k --yes", "maintenance begin mem --for 1m", "maintenance end mem",
	"distrust web", "trust web", "trace mem k", "baseline mem", "audit mem", "vault init", "vault status", "vault show mem k",
	"mcp status", "replay secret.key", "token list", "token create a --role viewer", "token revoke {agent}", "acls",
	"secret", "secret seal a", "secret open a", "snapshots", "backup saved", "restore vault.key",
	"migrate --from memvigil.yaml --to memvigil.yaml", "rules", "version",
	"status", "explain mem k", "replay --verify", "export", "sinks test chat", "sinks test hook", "completion bash",
}

func TestNoCommandPrintsASecret(t *testing.T) {
	t.Parallel()
	k := newKeyring(t)
	k.try(nil, everyCommand...)

	kafka := []string{
		"MEMVIGIL_KAFKA_BROKERS=" + testenv.Kafka(t)[0], "MEMVIGIL_KAFKA_SASL_MECHANISM=plain", "MEMVIGIL_KAFKA_SASL_USERNAME=memvigil",
		"MEMVIGIL_KAFKA_SASL_PASSWORD={sasl}", "MEMVIGIL_STORES_MEM_POSTGRES_DSN={dsn}", "MEMVIGIL_SNAPSHOTS_S3_SECRET_KEY={s3}",
	}
	k.try(kafka, "check", "doctor", "doctor --format json", "up", "acls", "snapshots")
	helps := []string{"--help"}
	for _, name := range regexp.MustCompile(`(?m)^  ([a-z]+)(?: [a-z]+)?  `).FindAllStringSubmatch(k.run(nil, "--help"), -1) {
		helps = append(helps, name[1]+" --help")
		if name[1] != "demo" && !slices.ContainsFunc(everyCommand, func(line string) bool { return strings.Fields(line)[0] == name[1] }) {
			t.Errorf("the command %s is new: add it to everyCommand", name[1])
		}
	}
	if helps = slices.Compact(helps); len(helps) < 20 {
		t.Errorf("only these were found in the help: %q", helps)
	}
	k.try(kafka, helps...)

	// Secrets that are mistyped, or in the wrong place.
	for _, dsn := range []string{"postgres://me:{password}/x@{postgres}/db", "postgres://me:{password}%zz@{postgres}/db", "postgres://me:{password}@{postgres}/db?sslmode=no"} {
		k.try([]string{"MEMVIGIL_STORES_MEM_POSTGRES_DSN=" + dsn}, "check", "init "+dsn+" --config new.yaml", "uninstall --yes "+dsn)
	}
	for _, variable := range []string{
		"MEMVIGIL_STORES_MEM_POSTGRES_DSN=password = '{password} port=x", "MEMVIGIL_KAFKA_SASL_PASWORD={sasl}", "MEMVIGIL_KAFKA_SASL_PASSWORD=[{sasl}",
		"MEMVIGIL_SNAPSHOTS_S3_ENDPOINT=http://me:{s3}@{address}", "MEMVIGIL_STORES_CALLED_CALLBACK_URL=http://me:{query}%zz@{address}",
		"MEMVIGIL_TOKEN={token}\x01", "MEMVIGIL_SERVER=http://me:{token}@{address}", "MEMVIGIL_SERVER=http://me:{token}%zz@{address}",
	} {
		k.try([]string{variable}, "doctor", "incidents", "quarantine")
	}
	for _, text := range []string{"kafka: {sasl: {password: *{sasl}}}", "kafka: {sasl: {password: [{sasl}]}}", "kafka: {sasl: {sasl}}", `kafka: {sasl: {password: "{sasl}}}`} {
		k.write("broken.yaml", text)
		k.try(nil, "check broken.yaml")
	}
	for _, file := range []string{"agent.token", "callback.secret", "vault.key", "secret.key"} {
		text, err := os.ReadFile(filepath.Join(k.dir, file))
		must(t, err)
		k.write(file, strings.TrimSpace(string(text))+" !\x01\n")
		k.try(nil, "check", "up")
		k.write(file, string(text))
	}
	k.try(nil, "vault rotate")
}

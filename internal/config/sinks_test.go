package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadSinks(t *testing.T, sinks string, env ...string) (Config, error) {
	file := filepath.Join(t.TempDir(), "memvigil.yaml")
	if err := os.WriteFile(file, []byte("sinks: {"+sinks+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Source{File: file, Env: env})
}

func TestSinkSettings(t *testing.T) {
	const pager = "a: {alertmanager: {urls: 'http://am.test:9093', "
	for sinks, want := range map[string]string{
		pager + "labels: {team: ml}}}, b: {slack: {}}":      "",
		"a: {severity: critical}":                           "exactly one of",
		"a: {slack: {}, ocsf: {file: f}}":                   "exactly one of",
		"a: {severity: high, slack: {}}":                    "one of info, warning, critical",
		"A b: {slack: {}}":                                  "a sink's name",
		"a-b: {slack: {}}, a_b: {slack: {}}":                "same environment variables",
		"a: {ocsf: {file: f}}, b: {ocsf: {file: ./f}}":      "also the file of sinks.a",
		"a: {slack: {url: 'https://chat.test/hunter2'}}":    "set MEMVIGIL_SINKS_A_SLACK_URL, or name a file in url_file",
		"a: {webhook: {secret: hunter2}}":                   "is a secret",
		"a: {webhook: {url: 'https://u:hunter2@app.test'}}": "must not hold a user",
		"a: {alertmanager: {}}":                             "every member",
		pager + "token_file: t}}":                           "must be https",
		pager + "labels: {a-b: c}}}":                        "no label's name",
		pager + "labels: {__name__: c}}}":                   "no label's name",
		pager + "labels: {severity: page}}}":                "labels that memvigil sets",
		pager + "resend: 1h}}":                              "from 1s to 5m",
	} {
		_, err := loadSinks(t, sinks)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: %v", sinks, err)
		}
	}
}

func TestASinksSecretComesFromTheEnvironmentOrAFileBesideIt(t *testing.T) {
	cfg, err := loadSinks(t, "on-call: {slack: {}}, b: {webhook: {secret_file: s}}", "MEMVIGIL_SINKS_ON_CALL_SLACK_URL=https://chat.test/x")
	if err != nil || cfg.Sinks["on-call"].Slack.URL != "https://chat.test/x" || !filepath.IsAbs(cfg.Sinks["b"].Webhook.SecretFile) {
		t.Errorf("%v: %+v", err, cfg.Sinks)
	}
	if _, err := loadSinks(t, "", "MEMVIGIL_SINKS_GONE_SLACK_URL=x"); err == nil || !strings.Contains(err.Error(), "a sink that is not in the file") {
		t.Errorf("a variable of no sink gave %v", err)
	}
}

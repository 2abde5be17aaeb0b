package config

import (
	"strings"
	"testing"
	"time"
)

func TestRepairSettings(t *testing.T) {
	cfg := mustLoad(t, `
vault: {dir: /srv/vault, key_file: ./keys/../vault.key}
stores:
  out: {vault: false, callback: {url: "http://[::1]:8080/hook", secret_file: ./hook.secret}}
  mem:
    mode: repair
    repair_delay: 5s
    repair: {max_share: 0.25}
`, Source{Env: []string{"MEMVIGIL_STORES_MEM_REPAIR_RATE=7", "MEMVIGIL_STORES_MEM_REPAIR_DELAY=6s"}})
	same(t, *cfg.Vault, Vault{"/srv/vault", "vault.key", 720 * time.Hour})
	same(t, *cfg.Stores["out"].Callback, Callback{"http://[::1]:8080/hook", "hook.secret", 10 * time.Second})
	same(t, cfg.Stores["out"].Repair, Repair{})
	same(t, cfg.Stores["mem"].Repair, Repair{new(0.25), new(7)})
	same(t, *cfg.Stores["mem"].Settings.RepairDelay, 6*time.Second)
	same(t, []bool{cfg.Vaulted("mem"), cfg.Vaulted("out"), cfg.Vaulted("undeclared")}, []bool{true, false, true})
}

func TestBadRepairSettings(t *testing.T) {
	store := func(text string) string { return "stores: {mem: {" + text + "}}" }
	url := func(text string) string { return store(`callback: {secret_file: s, url: "` + text + `"}`) }
	table := func(text string) string {
		return store("postgres: {dsn: x, table: t, key: k, content: c, " + text + "}")
	}
	for text, want := range map[string]string{
		"vault:":          "vault.dir is missing",
		"vault: {dir: v}": "vault.key_file is missing",
		"vault: {dir: v, key_file: k, retention: 0s}": "vault.retention must be",
		store("vault: true"):                          "no vault section",
		store("mode: fix"):                            "stores.mem.mode must be",
		store("repair_delay: -1s"):                    "stores.mem.repair_delay",
		store("repair: {max_share: 10}"):              "must be from 0 to 1",
		store("repair: {max_share: NaN}"):             "must be from 0 to 1",
		store("repair: {max_share: 10%}"):             "must be a number",
		store("repair: {rate: 0}"):                    "at least 1 key",
		store("callback: {url: https://localhost}"):   "secret_file is missing",
		store("callback: {timeout: 0s}"):              "timeout must be",
		url("https://me:hunter2@example.org"):         "must not hold a user",
		url("http://example.org/?t=hunter2"):          "must be https",
		url("http://localhost.example.org"):           "must be https",
		url("https://example.org:hunter2"):            "must be an http or https URL",
		url("ftp://example.org/hunter2"):              "must be an http or https URL",
		table("side_table: public.t"):                 "must not be the watched table",
		table("dependents: [n, public.n]"):            "dependents[1] is in the list twice",
	} {
		if _, err := loadText(t, text, Source{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// Defaults and limits of the vault and of callbacks.
const (
	DefaultRetention       = 30 * 24 * time.Hour
	DefaultCallbackTimeout = 10 * time.Second
	MaxCallbackTimeout     = 10 * time.Minute
)

// Vaulted reports whether a store's values go to the vault. Those of a store
// that the file does not name do.
func (c Config) Vaulted(store string) bool {
	wanted := c.Stores[store].Vault
	return c.Vault != nil && (wanted == nil || *wanted)
}

// fillDefaults leaves a zero that was written out, for validation to refuse.
func (l *loader) fillDefaults() {
	l.fillPresets()
	l.fillDebezium()
	if l.cfg.Vault != nil && l.origins["vault.retention"] == "" {
		l.cfg.Vault.Retention = DefaultRetention
	}
	for name, s := range l.cfg.Stores {
		if s.Callback != nil && l.origins["stores."+name+".callback.timeout"] == "" {
			s.Callback.Timeout = DefaultCallbackTimeout
		}
	}
}

func (l *loader) validateVault() {
	v := l.cfg.Vault
	if v == nil {
		return
	}
	l.require("vault.dir", v.Dir)
	l.require("vault.key_file", v.KeyFile)
	if v.Retention < time.Second {
		l.fail("vault.retention", "must be a duration of at least 1s, such as 720h")
	}
}

func (l *loader) validateRepair(path string, s Store) {
	if share := s.Repair.MaxShare; share != nil && !(*share >= 0 && *share <= 1) {
		l.fail(path+".repair.max_share", "must be from 0 to 1, such as 0.1 for a tenth of the keys")
	}
	if rate := s.Repair.Rate; rate != nil && *rate < 1 {
		l.fail(path+".repair.rate", "must be at least 1 key a second")
	}
	if s.Vault != nil && *s.Vault && l.cfg.Vault == nil {
		l.fail(path+".vault", "is true, but the file has no vault section")
	}
	if c := s.Callback; c != nil {
		l.validateURL(path+".callback.url", c.URL)
		l.require(path+".callback.secret_file", c.SecretFile)
		if c.Timeout <= 0 || c.Timeout > MaxCallbackTimeout {
			l.fail(path+".callback.timeout", "must be a duration over 0s and up to 10m")
		}
	}
}

// validateURL quotes none of the address, which may hold a secret.
func (l *loader) validateURL(path, address string) {
	switch u, err := url.Parse(address); {
	case address == "":
		l.fail(path, "is missing")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		l.fail(path, "must be an http or https URL, such as https://app.example.org/memvigil")
	case u.User != nil:
		l.fail(path, "must not hold a user or a password; requests are signed with secret_file")
	case u.Port() != "" && !isAddress(u.Host):
		l.fail(path, "has a port over 65535")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		l.fail(path, "must be https, since memory text travels to it; plain http is only for loopback")
	}
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// validateTables catches what the names alone show. The catalog has the last word.
func (l *loader) validateTables(path string, p *Postgres) {
	bare := func(name string) string { return strings.TrimPrefix(name, "public.") }
	if p.SideTable != "" && bare(p.SideTable) == bare(p.Table) {
		l.fail(path+".side_table", "must not be the watched table")
	}
	seen := map[string]bool{}
	for i, name := range p.Dependents {
		at := fmt.Sprintf("%s.dependents[%d]", path, i)
		switch bare(name) {
		case "":
			l.fail(at, "must name a table")
		case bare(p.Table), bare(p.SideTable):
			l.fail(at, "must not be the watched table or the side table")
		default:
			l.once(at, bare(name), seen)
		}
	}
}

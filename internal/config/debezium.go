package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
)

// Debezium is a table whose changes a Debezium connector writes to a topic.
type Debezium struct {
	// Topic is the table's. The connector's other three topics are optional.
	Topic             string `yaml:"topic"`
	HeartbeatTopic    string `yaml:"heartbeat_topic"`
	TransactionTopic  string `yaml:"transaction_topic"`
	NotificationTopic string `yaml:"notification_topic"`

	// Preset fills in what is left out, for a memory library's table.
	Preset  string   `yaml:"preset"`
	Key     []string `yaml:"key"`
	Content []string `yaml:"content"`
	// Version and ExpiresAt name optional columns.
	Version   string `yaml:"version"`
	ExpiresAt string `yaml:"expires_at"`
	// Types are Postgres types by column, for records that do not carry them.
	Types map[string]string `yaml:"types"`
	// Placeholder is the connector's unavailable.value.placeholder, if it is not the default.
	Placeholder string    `yaml:"placeholder"`
	Registry    *Registry `yaml:"registry"`
}

// Registry is a schema registry with Confluent's API.
type Registry struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

// presetTypes are the types of the presets' columns.
var presetTypes = map[string]map[string]string{
	PresetLangGraph: {"prefix": "text", "key": "text", "value": "jsonb"},
	PresetMem0:      {"id": "uuid", "payload": "jsonb"},
}

// ExpiryOptional reports whether ExpiresAt is the preset's, which an older table lacks.
func (d Debezium) ExpiryOptional() bool {
	return Postgres{Preset: d.Preset, ExpiresAt: d.ExpiresAt}.ExpiryOptional()
}

func (l *loader) fillDebezium() {
	for name, s := range l.cfg.Stores {
		d := s.Debezium
		if d == nil {
			continue
		}
		preset, ok := LookupPreset(d.Preset)
		if !ok {
			continue
		}
		if d.Key == nil {
			d.Key = preset.Key
		}
		if d.Content == nil {
			d.Content = preset.Content
		}
		if l.origins["stores."+name+".debezium.expires_at"] == "" {
			d.ExpiresAt = preset.ExpiresAt
		}
		types := maps.Clone(presetTypes[d.Preset])
		maps.Copy(types, d.Types)
		d.Types, s.Settings.Grace = types, cmp.Or(s.Settings.Grace, new(PresetGrace))
		l.cfg.Stores[name] = s
	}
}

func (l *loader) validateDebezium(store string, s Store, secrets bool) {
	d, path := s.Debezium, store+".debezium"
	if d == nil {
		return
	}
	if len(l.cfg.Kafka.Brokers) == 0 {
		l.fail(path, "needs kafka.brokers: the connector's topics are read from the same cluster as memvigil's own")
	}
	l.validateDebeziumTopics(path, d)
	if d.Preset != "" {
		l.oneOf(path+".preset", d.Preset, PresetNames())
	}
	l.validateColumns(path+".key", d.Key)
	l.validateColumns(path+".content", d.Content)
	if d.Registry != nil {
		l.validateRegistry(path+".registry", d.Registry, secrets)
	}
	if s.Audit != nil && s.Postgres != nil {
		l.fail(store+".audit", `cannot be used with debezium, since ingest does not scan the table; run "memvigil audit" from cron`)
	}
	if p := s.Postgres; p != nil && (!slices.Equal(p.Key, d.Key) || !slices.Equal(p.Content, d.Content)) {
		l.fail(store+".postgres", "must have the same key and content as debezium, since it repairs the same table")
	}
}

func (l *loader) validateDebeziumTopics(path string, d *Debezium) {
	seen := map[string]bool{}
	for i, topic := range []string{d.Topic, d.HeartbeatTopic, d.TransactionTopic, d.NotificationTopic} {
		at := path + []string{".topic", ".heartbeat_topic", ".transaction_topic", ".notification_topic"}[i]
		switch {
		case topic == "" && i > 0:
		case !topicName.MatchString(topic):
			l.fail(at, `must be a topic's full name: letters, digits, ".", "_" and "-"`)
		case seen[topic]:
			l.fail(at, "must be a topic of its own")
		}
		seen[topic] = true
	}
}

// validateRegistry quotes none of the address, which may hold a secret.
func (l *loader) validateRegistry(path string, r *Registry, secrets bool) {
	switch u, err := url.Parse(r.URL); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		l.fail(path+".url", "must be an http or https URL, such as https://registry.example.org")
	case u.User != nil || u.RawQuery != "":
		l.fail(path+".url", "must not hold a user, a password or a query; use username and password")
	case u.Scheme == "http" && r.Username != "" && !isLoopback(u.Hostname()):
		l.fail(path+".url", "must be https, since a password travels to it; plain http is only for loopback")
	}
	if r.Password != "" {
		l.require(path+".username", r.Username)
	} else if r.Username != "" && secrets {
		l.requireSecret(path+".password", r.Password)
	}
}

package config

import (
	"strings"
	"testing"
)

const onKafka = "kafka: {brokers: [localhost:9092]}\n"

func TestDebeziumPresetAndPassword(t *testing.T) {
	cfg := mustLoad(t, onKafka+`stores: {mem: {debezium: {topic: a, preset: mem0, types: {id: text}, registry: {url: "https://r", username: u}}}}`,
		Source{Env: []string{"MEMVIGIL_STORES_MEM_DEBEZIUM_REGISTRY_PASSWORD=p"}})
	same(t, *cfg.Stores["mem"].Debezium, Debezium{
		Topic: "a", Preset: "mem0", Key: []string{"id"}, Content: []string{"payload"},
		Types: map[string]string{"id": "text", "payload": "jsonb"}, Registry: &Registry{"https://r", "u", "p"},
	})
	same(t, *cfg.Stores["mem"].Settings.Grace, PresetGrace)
}

func TestBadDebezium(t *testing.T) {
	for text, want := range map[string]string{
		`debezium: {preset: mem0}`:                                                                 "debezium.topic must be",
		`debezium: {topic: a}`:                                                                     "debezium.key must name",
		`debezium: {topic: a, preset: mem0, heartbeat_topic: a}`:                                   "a topic of its own",
		`debezium: {topic: a, preset: mem0, registry: {url: "https://u:hidden@r"}}`:                "must not hold a user",
		`debezium: {topic: a, preset: mem0, registry: {url: "http://r", username: u}}`:             "must be https",
		`debezium: {topic: a, preset: mem0}, postgres: {dsn: x, preset: langgraph}`:                "same key and content",
		`debezium: {topic: a, preset: mem0}, postgres: {dsn: x, preset: mem0}, audit: {every: 1h}`: "cannot be used with debezium",
	} {
		_, err := loadText(t, onKafka+"stores: {mem: {"+text+"}}", Source{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := loadText(t, "stores: {mem: {debezium: {topic: a, preset: mem0}}}", Source{}); err == nil || !strings.Contains(err.Error(), "needs kafka.brokers") {
		t.Errorf("on the embedded log: %v", err)
	}
}

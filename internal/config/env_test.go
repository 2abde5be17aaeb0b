package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const withoutDSN = `
partitions: 2
listen: 127.0.0.1:1
data: from-file
stores:
  user-facts:
    postgres: {table: facts, key: id, content: body}
`

func TestFlagsOverrideTheEnvironmentWhichOverridesTheFile(t *testing.T) {
	cfg := mustLoad(t, withoutDSN, Source{
		Env: []string{
			"MEMVIGIL_PARTITIONS=3", "MEMVIGIL_LISTEN=127.0.0.1:2", "MEMVIGIL_DATA=",
			"MEMVIGIL_KAFKA_BROKERS=a:1, b:2", "MEMVIGIL_KAFKA_TLS=true",
			"MEMVIGIL_KAFKA_SASL_MECHANISM=plain", "MEMVIGIL_KAFKA_SASL_USERNAME=u", "MEMVIGIL_KAFKA_SASL_PASSWORD=p=,q",
			"MEMVIGIL_STORES_USER_FACTS_POSTGRES_DSN=host=db user=u", "MEMVIGIL_STORES_USER_FACTS_GRACE=1s",
		},
		Flags: []Flag{{Name: "--partitions", Setting: "partitions", Value: "4"}},
	})
	same(t, cfg.Data, "from-file")
	same(t, cfg.Listen, "127.0.0.1:2")
	same(t, cfg.Partitions, 4)
	same(t, cfg.Kafka, Kafka{Brokers: []string{"a:1", "b:2"}, TLS: &TLS{}, SASL: &SASL{Mechanism: "plain", Username: "u", Password: "p=,q"}})
	same(t, cfg.Stores["user-facts"].Postgres, &Postgres{DSN: "host=db user=u", Table: "facts", Key: []string{"id"}, Content: []string{"body"}})
	same(t, cfg.Stores["user-facts"].Settings.Grace, new(time.Second))
}

func TestOnlyIngestNeedsTheDSN(t *testing.T) {
	mustLoad(t, withoutDSN, Source{NoSecrets: true})
	if _, err := loadText(t, withoutDSN, Source{}); err == nil {
		t.Error("a store without a DSN was accepted")
	}
}

func TestOtherVariablesAreLeftAlone(t *testing.T) {
	cfg := mustLoad(t, "", Source{Env: []string{
		"MEMVIGIL_TOKEN=x", "MEMVIGIL_SERVER=x", "MEMVIGIL_CONFIG=x", "MEMVIGIL_TEST_KAFKA=x", "MEMVIGIL_LOG_LEVEL=x",
		"MEMVIGIL_PORT=tcp://x", "MEMVIGIL_KAFKA_SERVICE_HOST=x", "MEMVIGIL_KAFKA_PORT_9092_TCP=x", "PARTITIONS=1",
	}})
	same(t, cfg, Default())
}

func TestAnOverrideIsBlamedForItsFault(t *testing.T) {
	for _, c := range []struct {
		src  Source
		want string
	}{
		{Source{Env: []string{"MEMVIGIL_KAFKA_BROKER=a:1"}}, "MEMVIGIL_KAFKA_BROKER: unknown setting; did you mean MEMVIGIL_KAFKA_BROKERS?"},
		{Source{Env: []string{"MEMVIGIL_BROKERS=a:1"}}, "did you mean MEMVIGIL_KAFKA_BROKERS?"},
		{Source{Env: []string{"MEMVIGIL_STORES_OTHER_POSTGRES_DSN=x"}}, "a store that is not in the file"},
		{Source{Env: []string{"MEMVIGIL_STORES_A_B_OWNER=x"}}, "fits more than one store"},
		{Source{Env: []string{"MEMVIGIL_PARTITIONS=x"}}, "MEMVIGIL_PARTITIONS: partitions must be a whole number"},
		{Source{Flags: []Flag{{"--brokers", "kafka.brokers", "nowhere"}}}, "--brokers: kafka.brokers[0] must be HOST:PORT"},
	} {
		_, err := loadText(t, "kafka: {brokers: ['a:1']}\nstores: {a-b: , a_b: }", c.src)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

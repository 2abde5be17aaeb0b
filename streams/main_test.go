package streams

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

func TestMain(m *testing.M) {
	if brokers, topic, ok := strings.Cut(os.Getenv(memberVariable), " "); ok {
		fmt.Println(beMember(brokers, topic))
		return
	}
	testenv.Main(m)
}

// hang is how long a test waits before it calls something stuck.
const hang = time.Minute

const testLabel = "rules=7"

// onBoth runs a test on each back end.
func onBoth(t *testing.T, test func(t *testing.T, log Log)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, newEmbedded(t, t.TempDir())) })
	t.Run("kafka", func(t *testing.T) { test(t, newKafka(t, KafkaConfig{Brokers: testenv.Kafka(t)})) })
}

func newEmbedded(t testing.TB, dir string) Log {
	t.Helper()
	log, err := OpenEmbedded(dir, Labelled(testLabel))
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func newKafka(t testing.TB, config KafkaConfig) Log {
	t.Helper()
	config.ClockTopic, config.Label = testenv.Name(t), testLabel
	log, err := OpenKafka(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func newTopic(t testing.TB, log Log, partitions int) string {
	t.Helper()
	name := testenv.Name(t)
	must(t, log.Ensure(t.Context(), Topic{Name: name, Partitions: partitions}))
	return name
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func texts(partition int, values ...string) (records []Record) {
	for _, value := range values {
		records = append(records, Record{Partition: partition, Value: []byte(value)})
	}
	return records
}

// summary is "offset:value" for each record.
func summary(records []Record) string {
	var parts []string
	for _, r := range records {
		parts = append(parts, fmt.Sprintf("%d:%s", r.Offset, r.Value))
	}
	return strings.Join(parts, " ")
}

func readAll(t testing.TB, log Log, topic string, partition int, offset int64) (records []Record) {
	t.Helper()
	for {
		batch, err := log.Fetch(t.Context(), topic, partition, offset, 0)
		must(t, err)
		records = append(records, batch.Records...)
		if batch.Next >= batch.End {
			return records
		}
		if batch.Next <= offset {
			t.Fatalf("stuck at offset %d of %d", offset, batch.End)
		}
		offset = batch.Next
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(hang):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// inBackground returns where f's result will come.
func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

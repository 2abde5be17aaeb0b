package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

const (
	debeziumVersion = "3.7.1.Final"
	// Apicurio's Avro converter can frame records as Confluent's does, which is not on Maven Central.
	apicurioVersion = "2.6.13.Final"

	connectPOM = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>memvigil</groupId><artifactId>test-connect</artifactId><version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-runtime</artifactId><version>` + kafkaVersion + `</version></dependency>
    <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>` + debeziumVersion + `</version></dependency>
    <dependency><groupId>io.apicurio</groupId><artifactId>apicurio-registry-utils-converter</artifactId><version>` + apicurioVersion + `</version>
      <exclusions><exclusion><groupId>com.fasterxml.jackson.core</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`
)

// installConnect returns the class path of a worker, fetching its jars if need be.
func installConnect(ctx context.Context) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	lock, err := awaitFileLock(ctx, filepath.Join(cache, "connect.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := needJava(ctx); err != nil {
		return "", err
	}
	jars := filepath.Join(cache, "connect-"+kafkaVersion+"-"+debeziumVersion+"-"+apicurioVersion)
	if _, err = os.Stat(jars); errors.Is(err, os.ErrNotExist) {
		err = fetchJars(ctx, "Kafka Connect", connectPOM, jars)
	}
	return filepath.Join(jars, "*"), err
}

// ConnectClassPath is for a test that runs a part of Kafka Connect, such as a converter, without a worker.
func ConnectClassPath(ctx context.Context) (string, error) { return installConnect(ctx) }

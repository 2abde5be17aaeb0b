package testenv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

const (
	kafkaVersion = "4.4.0"
	minJava      = 17
	copyJarsGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

	kafkaPOM = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>memvigil</groupId><artifactId>test-kafka</artifactId><version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>` + kafkaVersion + `</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`
)

// installKafka returns the class path of a broker, fetching its jars if need be.
func installKafka(ctx context.Context) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	// go test starts the binaries of several packages at once.
	lock, err := awaitFileLock(ctx, filepath.Join(cache, "kafka.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := needJava(ctx); err != nil {
		return "", err
	}
	jars := filepath.Join(cache, "kafka-"+kafkaVersion)
	if _, err = os.Stat(jars); errors.Is(err, os.ErrNotExist) {
		err = fetchJars(ctx, "Kafka", kafkaPOM, jars)
	}
	return filepath.Join(jars, "*"), err
}

// fetchJars makes the folder appear only once it is complete.
func fetchJars(ctx context.Context, title, pom, jars string) error {
	if err := needProgram(ctx, "mvn", "Maven", "maven"); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(jars), "fetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), []byte(pom), 0o644); err != nil {
		return err
	}
	slog.Info("fetching with Maven", "what", title, "version", kafkaVersion, "into", jars)
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", copyJarsGoal, "-DincludeScope=runtime", "-DoutputDirectory=jars")
	mvn.Dir = work
	if output, err := mvn.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch %s %s with Maven: %w\n%s", title, kafkaVersion, err, lastLines(output))
	}
	return os.Rename(filepath.Join(work, "jars"), jars)
}

var javaVersion = regexp.MustCompile(`version "(\d+)`)

func needJava(ctx context.Context) error {
	want := fmt.Sprintf("Java %d or later", minJava)
	if err := needProgram(ctx, "java", want, "default-jre-headless"); err != nil {
		return err
	}
	output, err := exec.CommandContext(ctx, "java", "-version").CombinedOutput()
	if match := javaVersion.FindSubmatch(output); err == nil && match != nil {
		if major, _ := strconv.Atoi(string(match[1])); major >= minJava {
			return nil
		}
	}
	return fmt.Errorf("the test broker needs %s on PATH, or set %s; java -version says:\n%s", want, kafkaVariable, lastLines(output))
}

// needProgram installs a program that is missing, if root can with apt-get.
func needProgram(ctx context.Context, program, title, debianPackage string) error {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return fmt.Errorf("the test broker needs %s: put %s on PATH (on Debian: apt-get install %s), or set %s to brokers of your own",
			title, program, debianPackage, kafkaVariable)
	}
	slog.Info("installing with apt-get", "package", debianPackage)
	// The lists may be good enough even if the update fails.
	_ = exec.CommandContext(ctx, "apt-get", "update").Run()
	apt := exec.CommandContext(ctx, "apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "--yes", "--no-install-recommends", debianPackage)
	apt.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if output, err := apt.CombinedOutput(); err != nil {
		return fmt.Errorf("install %s: %w\n%s", debianPackage, err, lastLines(output))
	}
	return nil
}

// awaitFileLock returns a file that holds the lock until it is closed.
func awaitFileLock(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			_ = file.Close()
			return nil, fmt.Errorf("lock %s: %w", path, errors.Join(ctx.Err(), err))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

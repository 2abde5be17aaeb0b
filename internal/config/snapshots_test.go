package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSnapshotSettings(t *testing.T) {
	const s3 = "s3: {endpoint: 'https://s3.example.com', bucket: state, "
	for settings, want := range map[string]string{
		"dir: snapshots, trim_after: 24h": "",
		s3 + "prefix: a/b.c/}":            "",
		"keep: 3":                         "needs either dir or s3",
		s3 + "}, dir: snapshots":          "needs either dir or s3",
		"dir: d, keep: -1":                "snapshots.keep",
		"dir: d, keep: 1, trim_after: 1h": "at least 2 with trim_after",
		"dir: d, every: 1ms":              "snapshots.every",
		"dir: d, every_events: -5":        "snapshots.every_events",
		s3 + "prefix: ../a}":              "snapshots.s3.prefix",
		"s3: {endpoint: 'https://a:hunter2@b.c', bucket: state}": "snapshots.s3.endpoint",
		"s3: {endpoint: 'localhost:9000', bucket: state}":        "snapshots.s3.endpoint",
		"s3: {endpoint: 'http://localhost', bucket: 's3://b'}":   "snapshots.s3.bucket",
	} {
		file := filepath.Join(t.TempDir(), "memvigil.yaml")
		if err := os.WriteFile(file, []byte("snapshots: {"+settings+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(Source{File: file})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

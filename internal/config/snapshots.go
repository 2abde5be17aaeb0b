package config

import (
	"cmp"
	"net/url"
	"regexp"
	"time"
)

// The defaults of snapshots. A new owner replays at most about EveryEvents of
// each partition, which is what lets it answer within seconds.
const (
	defaultSnapshotEvery  = time.Minute
	defaultSnapshotEvents = 10_000
	defaultSnapshotKeep   = 3
	// MaxSnapshotKeep limits the snapshots that are kept of one partition.
	MaxSnapshotKeep = 1000
)

var (
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	keyPrefix  = regexp.MustCompile(`^([a-zA-Z0-9_-][a-zA-Z0-9._-]{0,63}(/|$)){0,8}$`)
)

// Snapshots says where copies of the detectors' state are kept: in Dir or in S3.
type Snapshots struct {
	Dir string `yaml:"dir"`
	S3  *S3    `yaml:"s3"`
	// A partition that has changed gets a snapshot after Every or EveryEvents, whichever comes first.
	Every       time.Duration `yaml:"every"`
	EveryEvents int           `yaml:"every_events"`
	// Keep is how many are kept of each partition.
	Keep int `yaml:"keep"`
	// TrimAfter is the age from which events that the snapshots cover are dropped. Zero keeps them.
	TrimAfter time.Duration `yaml:"trim_after"`
}

// S3 is a place in a bucket of an S3-compatible server.
type S3 struct {
	// Endpoint is the server's URL.
	Endpoint  string `yaml:"endpoint"`
	Bucket    string `yaml:"bucket"`
	Prefix    string `yaml:"prefix"`
	Region    string `yaml:"region"`
	AccessKey string `yaml:"access_key"`
	SecretKey string `yaml:"secret_key"`
	// CA is a PEM file to trust in place of the system's roots.
	CA string `yaml:"ca"`
}

// WithDefaults returns s with what was left out filled in.
func (s Snapshots) WithDefaults() Snapshots {
	s.Every = cmp.Or(s.Every, defaultSnapshotEvery)
	s.EveryEvents = cmp.Or(s.EveryEvents, defaultSnapshotEvents)
	s.Keep = cmp.Or(s.Keep, defaultSnapshotKeep)
	return s
}

func (s *Snapshots) paths() []*string {
	switch {
	case s == nil:
		return nil
	case s.S3 != nil:
		return []*string{&s.Dir, &s.S3.CA}
	}
	return []*string{&s.Dir}
}

func (l *loader) validateSnapshots() {
	if l.cfg.Snapshots == nil {
		return
	}
	s := l.cfg.Snapshots.WithDefaults()
	if (s.Dir == "") == (s.S3 == nil) {
		l.fail("snapshots", "needs either dir or s3")
	}
	if s.Every < time.Second {
		l.fail("snapshots.every", "must be a duration of at least 1s, such as 1m")
	}
	if s.EveryEvents < 1 {
		l.fail("snapshots.every_events", "must be at least 1")
	}
	if s.Keep < 1 || s.Keep > MaxSnapshotKeep {
		l.fail("snapshots.keep", "must be from 1 to %d", MaxSnapshotKeep)
	}
	if s.TrimAfter != 0 && s.TrimAfter < time.Second {
		l.fail("snapshots.trim_after", "must be a duration of at least 1s, such as 168h")
	}
	if s.TrimAfter != 0 && s.Keep == 1 {
		l.fail("snapshots.keep", "must be at least 2 with trim_after, or one damaged snapshot would leave no way to recover")
	}
	if s.S3 != nil {
		l.validateS3(s.S3)
	}
}

// validateS3 leaves the keys to the detector: the other roles need not have them.
func (l *loader) validateS3(s *S3) {
	// The endpoint is not quoted: it may hold a password.
	u, err := url.Parse(s.Endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		l.fail("snapshots.s3.endpoint", "must be the server's URL with no path or login, such as https://s3.eu-west-1.amazonaws.com")
	}
	if !bucketName.MatchString(s.Bucket) {
		l.fail("snapshots.s3.bucket", `must be a bucket's name: 3 to 63 lower-case letters, digits, "." and "-"`)
	}
	if !keyPrefix.MatchString(s.Prefix) {
		l.fail("snapshots.s3.prefix", `must be up to 8 names of letters, digits, ".", "_" and "-", with "/" between them`)
	}
}

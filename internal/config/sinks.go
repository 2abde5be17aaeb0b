package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Limits of sinks.
const (
	MaxSinks         = 32
	maxAlertmanagers = 16
	maxSinkLabels    = 16
	maxLabelBytes    = 256
	maxLinkBytes     = 500
	maxSinkWait      = 5 * time.Minute
)

var (
	// It is part of a group's name, and of a variable's.
	sinkName  = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)
	labelName = regexp.MustCompile(`^_?[a-zA-Z][a-zA-Z0-9_]{0,63}$`)
	ownLabels = []string{"alertname", "cause", "deployment", "incident", "severity", "store"}
)

// Sink is a place that is told of each incident. It has one of the four kinds.
type Sink struct {
	// Severity is the least that it hears of. Empty is warning.
	Severity string `yaml:"severity"`
	// Stores limits it to the incidents that touch one of them.
	Stores []string `yaml:"stores"`
	// Names lets notices name keys, readers and sources. Nil is true unless secret.names is.
	Names *bool `yaml:"names"`
	// ConsoleURL and RunbookURL are where a notice's links lead.
	ConsoleURL string `yaml:"console_url"`
	RunbookURL string `yaml:"runbook_url"`

	Webhook      *Webhook      `yaml:"webhook"`
	Slack        *Slack        `yaml:"slack"`
	Alertmanager *Alertmanager `yaml:"alertmanager"`
	OCSF         *OCSF         `yaml:"ocsf"`
}

// Link is how a sink's server is reached.
type Link struct {
	// Timeout limits one attempt. Zero is the default.
	Timeout time.Duration `yaml:"timeout"`
	TLS     *TLS          `yaml:"tls"`
}

// Login is a bearer token, or a user and a password. Token and Password come only from the environment.
type Login struct {
	Token        string `yaml:"token"`
	TokenFile    string `yaml:"token_file"`
	Username     string `yaml:"username"`
	Password     string `yaml:"password"`
	PasswordFile string `yaml:"password_file"`
}

// Webhook takes signed CloudEvents. Secret comes only from the environment.
type Webhook struct {
	URL        string `yaml:"url"`
	URLFile    string `yaml:"url_file"`
	Secret     string `yaml:"secret"`
	SecretFile string `yaml:"secret_file"`
	Login      Login  `yaml:",inline"`
	Link       Link   `yaml:",inline"`
}

// Slack is an incoming webhook. URL comes only from the environment.
type Slack struct {
	URL     string `yaml:"url"`
	URLFile string `yaml:"url_file"`
	Link    Link   `yaml:",inline"`
}

// Alertmanager is every member of one cluster.
type Alertmanager struct {
	URLs   []string          `yaml:"urls"`
	Labels map[string]string `yaml:"labels"`
	// Resend is the time between repeats of the open alerts. Zero is the default.
	Resend time.Duration `yaml:"resend"`
	Login  Login         `yaml:",inline"`
	Link   Link          `yaml:",inline"`
}

// OCSF is a file of JSON Lines.
type OCSF struct {
	File string `yaml:"file"`
}

// SinkURL checks the address of a sink. Its error quotes none of it. Where a
// secret travels, plain HTTP is only for loopback.
func SinkURL(address string, secret bool) error {
	switch u, err := url.Parse(address); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(address, " "):
		return errors.New("must be one http or https URL")
	case u.User != nil:
		return errors.New("must not hold a user or a password")
	case u.Port() != "" && !isAddress(u.Host):
		return errors.New("has a port over 65535")
	case secret && u.Scheme == "http" && !isLoopback(u.Hostname()):
		return errors.New("must be https, since a secret travels with it; plain http is only for loopback")
	}
	return nil
}

// Set reports whether there is a login.
func (l Login) Set() bool { return l != Login{} }

// EnvName is the variable that overrides a setting.
func EnvName(path string) string { return envName(path) }

func (l *loader) sinkPaths() (paths []*string) {
	link := func(k Link, files ...*string) {
		if paths = append(paths, files...); k.TLS != nil {
			paths = append(paths, &k.TLS.CA, &k.TLS.Cert, &k.TLS.Key)
		}
	}
	for _, s := range l.cfg.Sinks {
		if w := s.Webhook; w != nil {
			link(w.Link, &w.URLFile, &w.SecretFile, &w.Login.TokenFile, &w.Login.PasswordFile)
		}
		if s.Slack != nil {
			link(s.Slack.Link, &s.Slack.URLFile)
		}
		if a := s.Alertmanager; a != nil {
			link(a.Link, &a.Login.TokenFile, &a.Login.PasswordFile)
		}
		if s.OCSF != nil {
			paths = append(paths, &s.OCSF.File)
		}
	}
	return paths
}

package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// validateSinks asks for no secret, since only the reconciler has them.
func (l *loader) validateSinks() {
	if len(l.cfg.Sinks) > MaxSinks {
		l.fail("sinks", "has %d sinks, and the limit is %d", len(l.cfg.Sinks), MaxSinks)
		return
	}
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(l.cfg.Sinks)) {
		s, path := l.cfg.Sinks[name], "sinks."+name
		if !sinkName.MatchString(name) {
			l.failAt(l.origins[path], `a sink's name must be up to 40 small letters, digits, "_" and "-", and begin with a letter`)
			continue
		}
		if other := taken[envName(path)]; other != "" {
			l.fail(path, "has the same environment variables as %s; rename one of them", other)
		}
		taken[envName(path)] = path
		l.validateFilter(path, s)
		l.validateKind(path, s)
		if s.OCSF != nil && s.OCSF.File != "" {
			if other := taken[s.OCSF.File]; other != "" {
				l.fail(path+".ocsf.file", "is also the file of %s", other)
			}
			taken[s.OCSF.File] = path
		}
	}
}

func (l *loader) validateFilter(path string, s Sink) {
	if s.Severity != "" {
		l.oneOf(path+".severity", s.Severity, []string{schemas.SeverityInfo, schemas.SeverityWarning, schemas.SeverityCritical})
	}
	for i, store := range s.Stores {
		l.require(fmt.Sprintf("%s.stores[%d]", path, i), store)
	}
	for setting, address := range map[string]string{".console_url": s.ConsoleURL, ".runbook_url": s.RunbookURL} {
		if len(address) > maxLinkBytes || strings.ContainsAny(address, "#<>|") {
			l.fail(path+setting, "must have at most %d bytes, and none of # < > |", maxLinkBytes)
		} else if address != "" {
			l.sinkURL(path+setting, address, false)
		}
	}
}

func (l *loader) validateKind(path string, s Sink) {
	kinds := 0
	if w, at := s.Webhook, path+".webhook"; w != nil {
		kinds++
		l.either(at+".url", w.URL, w.URLFile)
		l.secret(at+".secret", w.Secret, w.SecretFile)
		if l.validateLink(at, w.Link, w.Login); w.URL != "" {
			l.sinkURL(at+".url", w.URL, w.Login.Set())
		}
	}
	if s.Slack != nil {
		kinds++
		l.secret(path+".slack.url", s.Slack.URL, s.Slack.URLFile)
		l.validateLink(path+".slack", s.Slack.Link, Login{})
	}
	if s.Alertmanager != nil {
		kinds++
		l.validateAlertmanager(path+".alertmanager", s.Alertmanager)
	}
	if s.OCSF != nil {
		kinds++
		l.require(path+".ocsf.file", s.OCSF.File)
	}
	if kinds != 1 {
		l.fail(path, "must have exactly one of webhook, slack, alertmanager and ocsf")
	}
}

func (l *loader) validateAlertmanager(path string, a *Alertmanager) {
	l.validateLink(path, a.Link, a.Login)
	if len(a.URLs) == 0 || len(a.URLs) > maxAlertmanagers {
		l.fail(path+".urls", "must list every member of the cluster, from 1 to %d, such as http://localhost:9093", maxAlertmanagers)
	}
	for i, address := range a.URLs {
		l.sinkURL(fmt.Sprintf("%s.urls[%d]", path, i), address, a.Login.Set())
	}
	if a.Resend != 0 && (a.Resend < time.Second || a.Resend > maxSinkWait) {
		l.fail(path+".resend", "must be a duration from 1s to 5m")
	}
	if len(a.Labels) > maxSinkLabels {
		l.fail(path+".labels", "has %d labels, and the limit is %d", len(a.Labels), maxSinkLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		switch at, value := path+".labels."+printable(name), a.Labels[name]; {
		case !labelName.MatchString(name):
			l.fail(at, `is no label's name: use up to 64 letters, digits and "_", and begin with a letter`)
		case slices.Contains(ownLabels, name):
			l.fail(at, "is one of the labels that memvigil sets: %s", strings.Join(ownLabels, ", "))
		case value == "" || len(value) > maxLabelBytes:
			l.fail(at, "must have from 1 to %d bytes", maxLabelBytes)
		}
	}
}

func (l *loader) validateLink(path string, k Link, login Login) {
	if k.Timeout < 0 || k.Timeout > maxSinkWait {
		l.fail(path+".timeout", "must be a duration over 0s and up to 5m")
	}
	if k.TLS != nil && (k.TLS.Cert == "") != (k.TLS.Key == "") {
		l.fail(path+".tls", "needs both cert and key, or neither")
	}
	l.secret(path+".token", login.Token, login.TokenFile)
	l.secret(path+".password", login.Password, login.PasswordFile)
	switch {
	case login.Username != "" && login.Token+login.TokenFile != "":
		l.fail(path, "has both a token and a username; give one of them")
	case login.Username == "" && login.Password+login.PasswordFile != "":
		l.fail(path+".username", "is missing")
	case strings.Contains(login.Username, ":"):
		l.fail(path+".username", "must not have a colon")
	}
}

// secret keeps a secret out of the file that every role reads.
func (l *loader) secret(path, value, file string) {
	if value != "" && l.origins[path] != envName(path) {
		l.fail(path, "is a secret, and must not be in this file; set %s, or name a file in %s_file", envName(path), path[strings.LastIndex(path, ".")+1:])
		return
	}
	l.either(path, value, file)
}

func (l *loader) either(path, value, file string) {
	if value != "" && file != "" {
		l.fail(path, "and %s_file are both set; give one of them", path)
	}
}

func (l *loader) sinkURL(path, address string, secret bool) {
	if err := SinkURL(address, secret); err != nil {
		l.fail(path, "%v", err)
	}
}

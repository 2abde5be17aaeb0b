package ingest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
)

type listed struct{ Type, Kind, Key, Cursor string }

func (r *rig) list(token, path string, want ...string) (lines []listed) {
	r.t.Helper()
	var got []string
	for text := range strings.Lines(r.want(r.get(token, path), 200, "").text) {
		var line listed
		must(r.t, json.Unmarshal([]byte(text), &line))
		if line.Type != "verdict" || line.Cursor == "" {
			r.t.Fatalf("%s: line %s", path, text)
		}
		lines, got = append(lines, line), append(got, line.Kind+" "+line.Key)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s: got %q, want %q", path, got, want)
	}
	return lines
}

// tamper returns once the read of the altered key has been withheld.
func (r *rig) tamper(key string) {
	r.t.Helper()
	r.want(r.post(r.admin, write(key, "good"), change(key, "planted"), read("r", key, "planted")), 200, "withhold")
}

func TestAWithheldReadIsListedAtOnceAndAfterARestart(t *testing.T) {
	r := newRig(t).withDetector().withReconciler().start()
	r.list(r.admin, "/v1/quarantine")
	r.tamper("a")
	r.list(r.admin, "/v1/quarantine", "divergence a")
	r.tamper("b")
	r.want(r.post(r.admin, `{"type":"resolve","store":"mem","key":"a","action":"accept"}`, read("r2", "a", "planted")), 200, "serve")
	cursor := r.list(r.admin, "/v1/verdicts?limit=1", "divergence a")[0].Cursor

	r.stop()
	r.launch()
	r.list(r.admin, "/v1/quarantine", "divergence b")
	r.list(r.admin, "/v1/quarantine?store=mem&key=a")
	r.list(r.admin, "/v1/verdicts?cursor="+cursor, "divergence b", "cleared a")
	r.list(r.admin, "/v1/verdicts?key=a&since=1h&store=", "divergence a", "cleared a")
	r.list(r.admin, "/v1/verdicts?severity=warning,info&kind=blind&kind=cleared", "cleared a")
	r.list(r.admin, "/v1/verdicts?since=2999-01-01T00:00:00Z")
}

func TestADeadReconcilerIsNeverAnEmptyQuarantine(t *testing.T) {
	r := newRig(t).withDetector()
	r.limits.catchUpWait = time.Second
	r.start().tamper("a")
	r.want(r.get(r.admin, "/v1/quarantine"), 503, "reconciler")
	r.list(r.admin, "/v1/verdicts", "divergence a")
}

func TestListingsKeepToTheGrant(t *testing.T) {
	r := newRig(t).withDetector().withReconciler()
	agent := r.token("agent", config.Grant{Role: "agent", Prefixes: []string{"a"}})
	feed := r.token("feed", config.Grant{Role: "feed"})
	elsewhere := r.token("elsewhere", config.Grant{Role: "control", Stores: []string{"other"}})
	r.start().tamper("a")
	r.tamper("b")
	r.list(agent, "/v1/quarantine", "divergence a")
	r.list(elsewhere, "/v1/verdicts")
	r.want(r.get(agent, "/v1/quarantine?key=b"), 403, "prefixes")
	r.want(r.get(elsewhere, "/v1/verdicts?store=mem"), 403, "stores")
	r.want(r.get(agent, "/v1/verdicts"), 403, "control")
	r.want(r.get(feed, "/v1/verdicts"), 403, "control")
	r.want(r.get(feed, "/v1/quarantine"), 403, "control")
}

func TestBadQueriesNameTheParameter(t *testing.T) {
	r := newRig(t).start()
	for path, field := range map[string]string{
		"verdicts?stor=mem": "stor", "verdicts?limit=0": "limit", "verdicts?limit=x": "limit", "verdicts?follow=maybe": "follow",
		"verdicts?severity=high": "severity", "verdicts?since=2026-01-01T00:00:00": "since", "verdicts?cursor=x": "cursor",
		"verdicts?key=a&key=b": "key", "verdicts?key=%zz": "", "quarantine?follow=true": "follow", "quarantine?cursor=AAAA": "cursor",
	} {
		if got := r.want(r.get(r.admin, "/v1/"+path), 400, field); got.Field != field {
			t.Errorf("%s: %s", path, got.text)
		}
	}
}

func TestFollowEndsCleanlyAtAStopAndLoudlyInAnOutage(t *testing.T) {
	r := newRig(t).withDetector()
	r.limits.keepAlive = 10 * time.Millisecond
	r.start().tamper("k0")
	resp := r.open(r.admin, http.MethodGet, "/v1/verdicts?follow", nil)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	next := func() string {
		for lines.Scan() && lines.Text() == "" {
		}
		return lines.Text()
	}
	for i := range 3 {
		if line := next(); !strings.Contains(line, fmt.Sprintf(`"key":"k%d"`, i)) {
			t.Fatalf("line %d: %s", i, line)
		}
		if !lines.Scan() || lines.Text() != "" {
			t.Fatalf("no keep-alive: %s", lines.Text())
		}
		if i < 2 {
			r.tamper(fmt.Sprint("k", i+1))
		}
	}
	r.down.Store(true)
	if line := next(); !strings.HasPrefix(line, `{"type":"error","error":"the log is unavailable`) || lines.Scan() {
		t.Fatalf("in an outage: %s", line)
	}

	r.down.Store(false)
	r.eventually(r.role.Ready)
	resp = r.open(r.admin, http.MethodGet, "/v1/verdicts?follow=true&key=none", nil)
	defer resp.Body.Close()
	r.stop()
	if rest, err := io.ReadAll(resp.Body); err != nil || strings.TrimSpace(string(rest)) != "" {
		t.Errorf("at a stop: %q, %v", rest, err)
	}
}

package sink

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/schemas"
)

// awkward is a notice that is at every limit, with markup in each name.
func awkward(event string) *notice {
	name := func(i int) string {
		return clip(fmt.Sprint(i, "<!channel> <https://x.test|y> @here *b* &lt;\n\xff", strings.Repeat("&\x01<", 2000)), maxNameBytes)
	}
	at := schemas.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	r := &record{
		At: at, round: round{Deployment: "d", Round: 1, Opened: at}, Incident: "inc-1", Severity: schemas.SeverityCritical, Began: at, Items: 1e6,
		Cause: incident.Cause{Kind: incident.CauseDistrust, Name: name(0)}, Stores: map[string]int{}, Kinds: map[string]int{}, Served: served{Reads: 9, Readers: 9},
	}
	for i := range maxStores {
		r.Stores[name(i)], r.Observed = 1, append(r.Observed, name(i))
	}
	for i := range maxExamples {
		r.Examples, r.Served.Top = append(r.Examples, incident.Target{Store: name(i), Key: name(i)}), append(r.Served.Top, name(i))
	}
	for _, kind := range meaning.Kinds() {
		r.Kinds[kind] = 1
	}
	return (&sink{names: true, Sink: config.Sink{ConsoleURL: "https://memvigil.test/"}}).notice(r, event)
}

func TestTheWebhookIsASignedCloudEvent(t *testing.T) {
	s := newServer(t, nil)
	w, err := newWebhook("hook", s.hook().Webhook)
	must(t, err)
	must(t, w.send(t.Context(), awkward(incident.Opened)))
	taken, _ := s.requests()
	header, body := taken[0].header, taken[0].body

	var e event.Event
	must(t, json.Unmarshal(body, &e))
	must(t, e.Validate())
	var data notice
	must(t, e.DataAs(&data))
	got := fmt.Sprintln(e.SpecVersion(), e.ID(), e.Source(), e.Type(), e.Subject(), e.Time().Year(), e.Extensions(), data.Console)
	if want := "1.0 d-inc-1-1-opened /memvigil/d memvigil.incident.opened inc-1 2026 map[severity:critical] https://memvigil.test/console/#/incidents/inc-1\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !strings.HasPrefix(header.Get("Content-Type"), event.ApplicationCloudEventsJSON) || len(body) > 64_000 {
		t.Errorf("%d bytes of %s", len(body), header.Get("Content-Type"))
	}
	mac := hmac.New(sha256.New, []byte("0123456789abcdef0123456789abcdef"))
	fmt.Fprintf(mac, "%s.%s.%s", e.ID(), header.Get("webhook-timestamp"), body)
	if want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)); header.Get("webhook-signature") != want || header.Get("webhook-id") != e.ID() {
		t.Errorf("the headers are %v, and the signature should be %s", header, want)
	}
}

func TestSlackGetsNoMarkupAndNothingOverItsLimits(t *testing.T) {
	s := newServer(t, nil)
	to, err := newSlack("chat", &config.Slack{URL: s.URL})
	must(t, err)
	must(t, to.send(t.Context(), awkward(incident.Opened)))
	taken, _ := s.requests()
	type text struct{ Type, Text string }
	var message struct {
		Text   string
		Blocks []struct {
			Type     string
			Text     text
			Elements []text
		}
	}
	must(t, json.Unmarshal(taken[0].body, &message))
	entity := regexp.MustCompile(`&(amp|lt|gt);`)
	plain := func(text string, limit int) {
		if n := utf8.RuneCountInString(text); n == 0 || n > limit || strings.ContainsAny(entity.ReplaceAllString(text, ""), "&<>\n") {
			t.Errorf("%d characters, of %d: %q", n, limit, text)
		}
	}
	plain(message.Text, 3000)
	wantText(t, message.Text, "&lt;!channel&gt;", "&amp;lt;")
	for _, block := range message.Blocks {
		switch {
		case block.Type == "header":
			plain(block.Text.Text, 150)
		case block.Type == "context":
			plain(block.Elements[0].Text, 3000)
		case block.Text.Type == "plain_text":
			plain(block.Text.Text, 3000)
		case !regexp.MustCompile("^Next: `memvigil incidents inc-1`\nRunbook: `docs/runbook.md#\\w+`\n<https://memvigil.test/console/#/incidents/inc-1\\|Console>$").MatchString(block.Text.Text):
			t.Errorf("the only markup is %q", block.Text.Text)
		}
	}
	if len(message.Blocks) != 8 {
		t.Errorf("there are %d blocks", len(message.Blocks))
	}
}

func TestTheOCSFFileSurvivesATornLineAndRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "findings.jsonl")
	file := ocsf{path}
	wantLast := func(lines int, want string) {
		t.Helper()
		text, err := os.ReadFile(path)
		must(t, err)
		all := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
		var f object
		must(t, json.Unmarshal([]byte(all[len(all)-1]), &f))
		metadata, info := f["metadata"].(object), f["finding_info"].(object)
		got := fmt.Sprintf("%v %v %v %v %v %v %.0f %v %v %v", f["category_uid"], f["class_uid"], f["activity_id"], f["type_uid"], f["severity_id"], f["status_id"],
			f["time"], metadata["version"], metadata["uid"], info["uid"])
		if got != want || len(all) != lines {
			t.Errorf("line %d has %s, want line %d with %s", len(all), got, lines, want)
		}
	}
	const opened, ended = "2 2004 1 200401 5 1 1767225600000 1.3.0 d-inc-1-1-opened d-inc-1-1", "2 2004 3 200403 5 4 1767225600000 1.3.0 d-inc-1-1-ended d-inc-1-1"
	must(t, file.send(t.Context(), awkward(incident.Opened)))
	wantLast(1, opened)
	must(t, os.Truncate(path, 100))
	must(t, file.send(t.Context(), awkward(incident.Opened)))
	wantLast(2, opened)
	must(t, os.Rename(path, path+".1"))
	must(t, file.send(t.Context(), awkward(incident.Closed)))
	wantLast(1, ended)
	must(t, os.Truncate(path, 0))
	must(t, file.send(t.Context(), awkward(incident.Closed)))
	wantLast(1, ended)
	if err := (ocsf{filepath.Dir(path)}).send(t.Context(), awkward(incident.Opened)); err == nil {
		t.Error("a folder took a line")
	}
}

func TestTheLeadingKindIsNotOneThatOnlyFollows(t *testing.T) {
	if kind, reason := leadingKind(map[string]int{"tainted": 90, "divergence/missing": 9, "divergence/inserted": 1}); kind+"/"+reason != "divergence/missing" {
		t.Errorf("it is %s/%s", kind, reason)
	}
}

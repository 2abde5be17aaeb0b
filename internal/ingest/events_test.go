package ingest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

func intent(key, value string) string {
	return fmt.Sprintf(`{"type":"intent","store":"mem","key":%q,"write_id":"w-%s","writer":"agent","value":%q}`, key, key, value)
}

func write(key, value string) string {
	return intent(key, value) + fmt.Sprintf("\n"+`{"type":"ack","store":"mem","key":%q,"write_id":"w-%s"}`, key, key) + "\n" + change(key, value)
}

func change(key, value string) string {
	return fmt.Sprintf(`{"type":"change","store":"mem","key":%q,"value":%q}`, key, value)
}

func read(id, key, value string) string {
	return fmt.Sprintf(`{"type":"read","id":%q,"store":"mem","key":%q,"value":%q}`, id, key, value)
}

func zipped(t *testing.T, text string) io.Reader {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return &b
}

func TestReadsAreAnsweredInOrder(t *testing.T) {
	r := newRig(t).withDetector().start()
	r.want(r.post(r.admin, write("a", "good"), write("b", "good"), change("b", "planted")), 200, `{"accepted":7,"answers":[]}`)
	got := r.want(r.post(r.admin, read("1", "b", "planted"), read("2", "a", "good"), `{"type":"read","store":"mem","key":"a","value":"good"}`), 200, "")
	a := got.Answers
	if len(a) != 3 || a[0].Read != "1" || a[0].Answer != schemas.Withhold || a[1].Read != "2" || a[1].Answer != schemas.Serve || a[2].Read == "" {
		t.Errorf("got %s", got.text)
	}
}

func TestReadersThatShareAnIDGetTheirOwnAnswers(t *testing.T) {
	r := newRig(t).withDetector().start()
	other := &rig{t: t, Topology: r.Topology, cfg: config.Config{Data: t.TempDir()}, limits: r.limits}
	other.start()
	r.want(r.post(r.admin, write("a", "good"), write("b", "good"), change("b", "planted")), 200, "")
	var readers sync.WaitGroup
	for i := range 40 {
		readers.Go(func() {
			line, want := read("same", "a", "good"), schemas.Serve
			if i%2 == 0 {
				line, want = read("same", "b", "planted"), schemas.Withhold
			}
			replica := []*rig{r, other}[i/2%2]
			if got := replica.post(replica.admin, line); len(got.Answers) != 1 || got.Answers[0].Answer != want {
				t.Errorf("got %s, want %s", got.text, want)
			}
		})
	}
	readers.Wait()
}

func TestARefusedRequestAppliesNothing(t *testing.T) {
	r := newRig(t)
	agent := r.token("agent", config.Grant{Role: "agent", Writer: "agent", Prefixes: []string{"a"}})
	before := len(r.start().logged(-1))
	for _, c := range []struct {
		token, bad string
		status     int
		field      string
	}{
		{r.admin, `{"type":"read","store":"mem","value":"secret"}`, 400, "key"},
		{r.admin, `{"type":"change","store":"mem","key":"k","value":"secret","at":"2026-01-01T00:00:00"}`, 400, "at"},
		{r.admin, `{"type":"lease","store":"mem"}`, 400, "writer"},
		{r.admin, `{"type":"change","value":"secret`, 400, ""},
		{r.admin, change("k", strings.Repeat("secret", 1<<20)), 400, ""},
		{r.admin, `{"type":"lease","store":"mem","writer":"reconciler"}`, 403, "writer"},
		{agent, change("a", "secret"), 403, "type"},
		{agent, intent("b", "secret"), 403, "key"},
	} {
		got := r.want(r.post(c.token, intent("a", "fine"), "", c.bad), c.status, "line 3")
		if got.Line != 3 || got.Field != c.field || strings.Contains(got.text, "secret") {
			t.Errorf("%.80s: got %s", c.bad, got.text)
		}
	}
	if after := len(r.logged(-1)); after != before {
		t.Errorf("%d events were applied", after-before)
	}
}

func TestTokensMethodsAndRoutes(t *testing.T) {
	r := newRig(t).start()
	for _, token := range []string{"", "wrong", r.admin[1:]} {
		r.want(r.post(token, intent("a", "v")), 401, "token")
		r.want(r.get(token, "/v1/verdicts"), 401, "token")
		r.want(r.get(token, "/v1/quarantine"), 401, "token")
	}
	r.want(r.get(r.admin, "/v1/events"), 405, "POST")
	r.want(r.get(r.admin, "/v1/nothing"), 404, "no such route")
	r.want(r.post(r.admin), 200, `"accepted":0`)
}

func TestRequestLimits(t *testing.T) {
	r := newRig(t)
	r.limits.requestBytes, r.limits.requestEvents, r.limits.bulkEvents, r.limits.bulkRequests = 1<<20, 3, 1, 1
	r.start()
	line, big := change("k", "v"), change("k", strings.Repeat("v", 2<<20))
	before := len(r.logged(-1))
	r.want(r.post(r.admin, line, line, line, line), 413, "3 events")
	r.want(r.post(r.admin, big), 413, "1048576 bytes")
	r.want(r.call(r.admin, http.MethodPost, "/v1/events", io.MultiReader(strings.NewReader(big))), 413, "1048576 bytes")
	r.want(r.call(r.admin, http.MethodPost, "/v1/events", zipped(t, big)), 413, "1048576 bytes")
	r.want(r.call(r.admin, http.MethodPost, "/v1/events", zipped(t, "\ufeff["+line+",\r\n"+line+","+line+"]")), 200, `"accepted":3`)
	if n := len(r.logged(-1)) - before; n != 3 {
		t.Errorf("%d events were applied", n)
	}
}

func TestAStalledSenderHoldsUpNobody(t *testing.T) {
	r := newRig(t)
	r.limits.requests, r.limits.eventsWait, r.limits.bodyWait = 1, 20*time.Millisecond, 2*time.Second
	r.start()
	body, sender := io.Pipe()
	defer sender.Close()
	stalled := make(chan reply, 1)
	go func() { stalled <- r.call(r.admin, http.MethodPost, "/v1/events", body) }()
	_, err := io.WriteString(sender, intent("stalled", "v")+"\n")
	must(t, err)
	r.awaitHeld(func(bytes int64) bool { return bytes > 0 })
	r.want(r.post(r.admin, intent("a", "v")), 200, "")
	r.want(<-stalled, 408, "did not arrive")
	r.awaitHeld(func(bytes int64) bool { return bytes == 0 })
}

func TestADeadDetectorFailsReadsButNotWrites(t *testing.T) {
	r := newRig(t)
	r.limits.answerWait, r.limits.waitingReads = 50*time.Millisecond, 1
	r.start()
	r.want(r.post(r.admin, intent("a", "v")), 200, "")
	for range 2 { // The first gives its place back.
		r.want(r.post(r.admin, read("1", "a", "v")), 503, "detector")
	}
	r.want(r.post(r.admin, read("1", "a", "v"), read("2", "a", "v")), 429, "limit of 1 reads")
}

package sink

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
)

func try(t *testing.T, s config.Sink) error {
	return Try(t.Context(), config.Config{Sinks: map[string]config.Sink{"it": s}}, "it")
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestNoErrorHasTheURLAndNoRedirectIsFollowed(t *testing.T) {
	elsewhere := newServer(t, nil)
	for want, reply := range map[string]http.HandlerFunc{
		"redirects are not followed": func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, elsewhere.URL+req.URL.Path, http.StatusTemporaryRedirect)
		},
		"404 Not Found":                 func(w http.ResponseWriter, req *http.Request) { http.Error(w, req.URL.Path, http.StatusNotFound) },
		"410 Gone: channel_is_archived": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "channel_is_archived", http.StatusGone) },
		"without a whole HTTP reply": func(w http.ResponseWriter, req *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "ECHO %s\r\n\r\n", req.URL.Path)
			_ = conn.Close()
		},
	} {
		err := try(t, config.Sink{Slack: &config.Slack{URLFile: saved(t, "\ufeff"+newServer(t, reply).URL+"/hunter2\r\n")}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if taken, _ := elsewhere.requests(); len(taken) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestCheckNamesWhatIsWrongAndQuotesNoSecret(t *testing.T) {
	const address = "https://localhost/hunter2"
	for want, s := range map[string]config.Sink{
		"set MEMVIGIL_SINKS_IT_SLACK_URL":   {Slack: &config.Slack{}},
		"slack.url must be https":           {Slack: &config.Slack{URL: "http://chat.test/hunter2"}},
		"url_file must hold one line":       {Slack: &config.Slack{URLFile: saved(t, address+"\n"+address)}},
		"seems to hold the secret itself":   {Slack: &config.Slack{URLFile: filepath.Join("etc", address)}},
		"webhook.secret: line 1":            {Webhook: &config.Webhook{URL: address, Secret: "hunter2"}},
		"alertmanager.password is missing":  {Alertmanager: &config.Alertmanager{Login: config.Login{Username: "u"}}},
		"sinks.it.alertmanager.tls.ca":      {Alertmanager: &config.Alertmanager{Link: config.Link{TLS: &config.TLS{CA: saved(t, "hunter2")}}}},
		"ocsf.file: " + os.TempDir() + " i": {OCSF: &config.OCSF{File: os.TempDir()}},
	} {
		err := Check(config.Config{Sinks: map[string]config.Sink{"it": s}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATestNoticeGoesOverTLSWithALogin(t *testing.T) {
	s := &server{t: t}
	s.Server = httptest.NewTLSServer(s)
	defer s.Close()
	hook := s.hook()
	hook.Webhook.Login.TokenFile = saved(t, "sesame\n")
	wantText(t, fmt.Sprint(try(t, hook)), "certificate is not trusted")
	hook.Webhook.Link.TLS = &config.TLS{CA: saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))}
	must(t, try(t, hook))
	hook.Webhook.Login = config.Login{Username: "u", Password: "p"}
	must(t, try(t, hook))
	taken, _ := s.requests()
	wantText(t, taken[0].header.Get("Authorization")+taken[1].header.Get("Authorization")+string(taken[0].body),
		"Bearer sesame", "Basic dTpw", `"type":"memvigil.test"`, `"test":true`, "TEST")
}

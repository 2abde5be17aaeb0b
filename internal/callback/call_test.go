package callback

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
	"github.com/memvigil/memvigil/internal/connector"
)

func TestALostReplyIsGivenAgain(t *testing.T) {
	m := newMemory()
	h := handle(m.callback())
	s := connect(t, inTurn(losingTheReply(h), h))
	if r := must(s.Write(t.Context(), change("1", "k", "", "1")))[0]; !r.Applied {
		t.Errorf("got %+v", r)
	}
	// A late delivery does not bring back what has been deleted since.
	m.locked(func() { delete(m.values, "k") })
	if r := must(s.Write(t.Context(), change("1", "k", "", "1")))[0]; !r.Applied {
		t.Errorf("got %+v", r)
	}
	m.expect(t, "k", "", 1)
}

func TestNothingAfterALostReplySaysThatNothingChanged(t *testing.T) {
	for name, then := range map[string]http.Handler{
		"restarted": nil, "refused": saying(403, "{}"), "unsupported": saying(501, "{}"), "too large": saying(413, "{}"),
		"change refused": saying(200, `{"results":[{"id":"1","outcome":"refused"}]}`),
	} {
		t.Run(name, func(t *testing.T) {
			m := newMemory()
			if then == nil {
				then = handle(m.callback())
			}
			_, err := connect(t, inTurn(losingTheReply(handle(m.callback())), then)).Write(t.Context(), change("1", "k", "", "1"))
			expectError(t, err, nil, "may or may not")
			m.expect(t, "k", "1", 1)
		})
	}
}

func TestAPutThatFailedButLandedIsApplied(t *testing.T) {
	m := newMemory()
	c := m.callback()
	c.Put = func(ctx context.Context, key string, value raw) (*int64, error) {
		must(m.callback().Put(ctx, key, value))
		return nil, errors.New("timed out")
	}
	if r := must(connect(t, handle(c)).Write(t.Context(), change("1", "k", "", "1")))[0]; !r.Applied {
		t.Errorf("got %+v", r)
	}
	m.expect(t, "k", "1", 1)
}

func TestARefusalDoesNotDenyAnEarlierBatch(t *testing.T) {
	s := connect(t, inTurn(saying(413, "{}"), handle(newMemory().callback()), saying(403, "{}")))
	results := must(s.Write(t.Context(), append(change("1", "a", "", "1"), change("2", "b", "", "1")...)))
	if expectError(t, results[1].Err, connector.ErrRefused, "403"); !results[0].Applied {
		t.Errorf("got %+v", results[0])
	}
}

func TestRetriesAreBoundedAndKeepTheirID(t *testing.T) {
	for after, want := range map[string]int{"": maxAttempts, "3600": 1, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): 1} {
		ids := make(chan string, 100)
		s := connect(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			ids <- req.Header.Get("webhook-id")
			w.Header().Set("Retry-After", after)
			http.Error(w, "private", http.StatusServiceUnavailable)
		}))
		if expectError(t, s.Scan(t.Context(), "", nil), nil, "503"); len(ids) != want {
			t.Errorf("Retry-After %q: %d attempts", after, len(ids))
		}
		for first := <-ids; len(ids) > 0; {
			if id := <-ids; id != first {
				t.Errorf("%s, then %s", first, id)
			}
		}
	}
}

func TestASilentHandlerTimesOut(t *testing.T) {
	s := connect(t, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	}))
	s.config.Timeout = 20 * time.Millisecond
	expectError(t, s.Scan(t.Context(), "", nil), nil, "callback.timeout")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, s.Scan(ctx, "", nil), context.Canceled, "canceled")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed") }))
	defer elsewhere.Close()
	s := connect(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	expectError(t, s.Scan(t.Context(), "", nil), connector.ErrRefused, "redirects")
}

func TestAReplyCountsOnlyForItsOwnRequest(t *testing.T) {
	const body = `{"items":[{"key":"k","value":1}]}`
	first := httptest.NewRecorder()
	s := connect(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if first.Body.Len() == 0 {
			saying(200, body)(first, req)
		}
		w.Header().Set(wire.SignatureHeader, first.Header().Get(wire.SignatureHeader))
		_, _ = io.WriteString(w, body)
	}))
	must(s.Read(t.Context(), []string{"k"}))
	_, err := s.Read(t.Context(), []string{"k"})
	expectError(t, err, nil, "not signed")
}

func TestRepliesMustMatchTheRequest(t *testing.T) {
	ctx := t.Context()
	for _, body := range []string{`{}`, `[`, `{"items":[{"key":"other","value":1}],"key":"other","value":1}`, `{"key":"k"}`,
		`{"key":"k","value":1,"none":true}`, `{"key":"k","value":1,"source":[""]}`, `{"cursor":"same"}`,
		`{"results":[{"id":"2","outcome":"applied"}]}`, `{"results":[{"id":"1"}]}`} {
		s := connect(t, saying(200, body))
		_, read := s.Read(ctx, []string{"k"})
		_, derive := s.Derive(ctx, connector.Derivation{Key: "k"})
		for _, err := range []error{read, derive, s.Scan(ctx, "k", nil), s.Reindex(ctx, connector.Reindex{Segment: "S"})} {
			expectError(t, err, connector.ErrRefused, "breaks the contract")
		}
		_, err := s.Write(ctx, change("1", "k", "", "1"))
		expectError(t, err, nil, "may or may not")
	}
	claimed := `"hash":"` + hash("2").String() + `"`
	s := connect(t, saying(200, `{"items":[{"key":"a","value":1,`+claimed+`},{"key":"b",`+claimed+`}]}`))
	items := must(s.Read(ctx, []string{"a", "b"}))
	if expectError(t, items[1].Err, connector.ErrRefused, "value or absent"); items[0].Hash != hash("1") {
		t.Error("the handler's hash was trusted")
	}
}

func TestAHandlersErrorTextIsCutAndSafe(t *testing.T) {
	say := saying(400, `{"error":"a\u001b\n\u202eb`+strings.Repeat("x", 300)+`private"}`)
	err := connect(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(wire.ErrorsHeader, wire.PublicErrors)
		say(w, req)
	})).Scan(t.Context(), "", nil)
	expectError(t, err, connector.ErrRefused, "a   bxxx")
}

func TestAHandlersErrorTextIsLeftOutUnlessItIsPublic(t *testing.T) {
	expectError(t, connect(t, saying(400, `{"error":"private"}`)).Scan(t.Context(), "", nil), connector.ErrRefused, "left out")
	items, err := connect(t, saying(200, `{"items":[{"key":"k","error":"private"}]}`)).Read(t.Context(), []string{"k"})
	expectError(t, must(items, err)[0].Err, connector.ErrRefused, "left out")
	results, err := connect(t, saying(200, `{"results":[{"id":"c","outcome":"refused","error":"private"}]}`)).
		Delete(t.Context(), []connector.Change{{ID: "c", Key: "k", If: hash("1")}})
	expectError(t, must(results, err)[0].Err, connector.ErrRefused, "left out")
}

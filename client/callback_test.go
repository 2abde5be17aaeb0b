package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/callback/wire"
)

// The tests of internal/callback drive the handler through the real connector.

var callbackSecret = "whsec_" + strings.Repeat("test", 8)

func deliver(t *testing.T, c Callback[string], id string, age time.Duration, signed, sent string) *httptest.ResponseRecorder {
	t.Helper()
	h, err := NewCallbackHandler(callbackSecret, Callbacks{"mem": c})
	if err != nil {
		t.Fatal(err)
	}
	req, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(sent)), httptest.NewRecorder()
	attempt := wire.Attempt{ID: id, Timestamp: fmt.Sprint(time.Now().Add(-age).Unix())}
	attempt.SetHeaders(req.Header)
	req.Header.Set(wire.SignatureHeader, h.secrets.Sign(attempt.Request(), []byte(signed)))
	h.ServeHTTP(w, req)
	return w
}

const insertion = `{"version":1,"type":"write","store":"mem","changes":[{"id":"1","key":"k","if":null,"value":"v"}]}`

func TestTheHandlerActsOnlyOnAFreshSignedRequest(t *testing.T) {
	f, s := newFake(t)
	newer := strings.Replace(insertion, ":1,", ":2,", 1)
	for i, c := range []struct {
		id           string
		age          time.Duration
		signed, sent string
		status       int
	}{
		{"m", time.Hour, insertion, insertion, 401}, {"m", -time.Hour, insertion, insertion, 401},
		{"m", 0, newer, insertion, 401}, {"reply.m", 0, insertion, insertion, 401}, {"", 0, insertion, insertion, 401},
		{"m", 0, newer, newer, 400}, {"m", 0, "", strings.Repeat(" ", wire.MaxBodyBytes+1), 413},
		{"m", time.Minute, insertion, insertion, 200},
	} {
		if w := deliver(t, s.Callback(), c.id, c.age, c.signed, c.sent); w.Code != c.status || (f.values["k"] == "v") != (c.status == 200) {
			t.Errorf("case %d: %d %s, and the store holds %v", i, w.Code, w.Body, f.values)
		}
	}
	if len(f.events) > 0 {
		t.Errorf("the handler ledgered %v", f.events)
	}
}

func TestAWrappedStoreCannotWriteBetweenTheHandlersGetAndPut(t *testing.T) {
	f, s := newFake(t)
	c := s.Callback()
	c.Get = func(ctx context.Context, key string) (string, *int64, error) {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		expectOutcome(t, s.Put(brief, key, "rival"), ErrNotWritten)
		return f.get(ctx, key)
	}
	if w := deliver(t, c, "m", 0, insertion, insertion); !strings.Contains(w.Body.String(), wire.Applied) {
		t.Errorf("got %s", w.Body)
	}
	if err := s.Put(t.Context(), "k", "later"); err != nil {
		t.Errorf("the lock was kept: %v", err)
	}
}

func TestSwapHasTheLastWord(t *testing.T) {
	_, s := newFake(t)
	for want, err := range map[string]error{wire.Conflict: ErrConflict, wire.Refused: ErrDeclined, "Swap failed": errors.New("down")} {
		c := s.Callback()
		c.Swap = func(context.Context, string, *Record[string], *Record[string]) (*int64, error) { return nil, err }
		if w := deliver(t, c, "m", 0, insertion, insertion); !strings.Contains(w.Body.String(), want) {
			t.Errorf("got %s, want %s", w.Body, want)
		}
	}
}

func TestOutcomesAreBounded(t *testing.T) {
	var o outcomes
	now := time.Now()
	for n := range maxOutcomes + 1 {
		o.set(changeName{byte(n), byte(n >> 8), byte(n >> 16)}, wire.Result{}, now)
	}
	if _, known := o.get(changeName{}, now); known || len(o.results) != maxOutcomes {
		t.Errorf("%d are kept", len(o.results))
	}
	if o.get(changeName{}, now.Add(rememberFor+1)); len(o.results) != 0 {
		t.Errorf("%d outlive their time", len(o.results))
	}
}

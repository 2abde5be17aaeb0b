package client

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"
)

const twoVerdicts = `{"type":"verdict","id":"a","cursor":"1"}` + "\n\n" + `{"type":"verdict","id":"b","cursor":"2"}` + "\n"

func collect(listing iter.Seq2[Entry, error]) (seen string) {
	for entry, err := range listing {
		if err != nil {
			seen += "error: " + err.Error()
		} else {
			seen += entry.Verdict.ID + entry.Cursor + " "
		}
	}
	return seen
}

func TestListingsSendTheirQuery(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Add("Memvigil-Unprotected", "my%20store")
		_, _ = fmt.Fprintf(w, `{"type":"verdict","id":%q}`, req.URL.String())
	})
	var unprotected string
	q := Query{Store: "s", Key: "a&b c", Kind: "blind", Severity: "warning", Since: time.Unix(1794560400, 0), Limit: 1, Cursor: "c", Follow: true}
	want := "/v1/verdicts?cursor=c&follow=true&key=a%26b+c&kind=blind&limit=1&severity=warning&since=2026-11-13T09%3A00%3A00Z&store=s "
	if got := collect(c.Verdicts(t.Context(), q)); got != want {
		t.Errorf("got %s", got)
	}
	got := collect(c.Quarantine(t.Context(), Query{Unprotected: func(store string) { unprotected += store }}))
	if got != "/v1/quarantine " || unprotected != "my store" {
		t.Errorf("got %s, and %q as unprotected", got, unprotected)
	}
}

func TestAListingThatIsNotWholeEndsInAnError(t *testing.T) {
	write := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	for want, end := range map[string]http.HandlerFunc{
		"the log is down":    write(`{"type":"error","error":"the log is down"}` + "\n"),
		"not a verdict":      write(`{"type":"verdict","id`),
		"the server closed":  write(""),
		"unexpected EOF":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"stopped responding": func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() },
	} {
		c := serve(t, func(w http.ResponseWriter, req *http.Request) {
			write(twoVerdicts)(w, req)
			_ = http.NewResponseController(w).Flush()
			end(w, req)
		})
		c.patience = time.Second
		if got := collect(c.Verdicts(t.Context(), Query{Follow: true})); !strings.HasPrefix(got, "a1 b2 error: ") || !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLeavingAListingClosesIt(t *testing.T) {
	closed := make(chan struct{})
	c := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, twoVerdicts)
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
		close(closed)
	})
	for range c.Verdicts(t.Context(), Query{Follow: true}) {
		break
	}
	select {
	case <-closed:
	case <-time.After(10 * time.Second):
		t.Error("the request is still open")
	}
}

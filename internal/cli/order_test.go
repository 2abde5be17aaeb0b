package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// approve runs a repair against a server that always gives the same progress and items.
func approve(t *testing.T, all bool, progress, items string) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/items") {
			fmt.Fprint(w, items)
		} else {
			fmt.Fprintf(w, `{"id":"r","op":"repair","incidents":["inc-1"],%s}`, progress)
		}
	}))
	defer server.Close()
	var (
		command Repair
		out     bytes.Buffer
	)
	command.Subject, command.Server, command.Token, command.All, command.Wait = "inc-1", server.URL, "token", all, new(time.Millisecond)
	err := command.Run(t.Context(), &Console{Out: &out, Err: &out})
	return out.String(), err
}

func TestRequestThatNobodyTakesUpIsSaidToBeDurable(t *testing.T) {
	out, err := approve(t, false, `"items":1,"pending":1`,
		`{"type":"item","store":"mem","key":"a","state":"queued","order":{"request":"r"}}`+"\n"+`{"type":"end","count":1}`)
	if err == nil || !strings.Contains(err.Error(), "1 still pending. The request is durable") || !strings.Contains(out, "Still pending (1):\n  queued") {
		t.Errorf("got %v after %s", err, out)
	}
}

func TestLongReportHidesNoFailure(t *testing.T) {
	items := strings.Repeat(`{"type":"item","store":"mem","key":"fine","state":"repaired"}`+"\n", shortList+5) +
		`{"type":"item","store":"mem","key":"last","state":"escalated","last":{"op":"restore","outcome":"escalated","reason":"no\u001b[2J"}}` + "\n"
	const progress, end = `"items":27,"failed":1`, `{"type":"end","count":26,"joined":2}`
	out, err := approve(t, false, progress, items+end)
	for _, want := range []string{"and 5 more, which --all shows", `mem last  restore escalated: no\x1b[2J`, "1 of them ended with no step", "2 keys joined"} {
		if err == nil || !strings.Contains(out, want) {
			t.Errorf("got %v, and no %q in %s", err, want, out)
		}
	}
	if out, _ = approve(t, true, progress, items+end); strings.Count(out, "mem fine") != shortList+5 {
		t.Errorf("--all gives %s", out)
	}
	if _, err = approve(t, false, `"items":26`, items); err == nil || !strings.Contains(err.Error(), "is logged and will be carried out, but its outcome is not known") {
		t.Errorf("a listing with no end gives %v", err)
	}
}

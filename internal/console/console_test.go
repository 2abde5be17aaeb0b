package console_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// call asks the server itself, as the admin.
func (p *tab) call(method, route, body string) string {
	p.t.Helper()
	req, _ := http.NewRequestWithContext(p.t.Context(), method, p.URL+"/v1/"+route, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+p.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= 300 {
		p.t.Fatalf("%s: %s %s %v", route, resp.Status, reply, err)
	}
	return string(reply)
}

func (p *tab) wantHeld(store, key string, want bool) {
	p.t.Helper()
	if holds := p.call("GET", "quarantine?store="+store+"&key="+key, ""); (strings.TrimSpace(holds) != "") != want {
		p.t.Fatalf("%s %s: want held %v, got %q", store, key, want, holds)
	}
}

func (p *tab) dismiss() { p.press("\x1b"); p.await("!document.querySelector('dialog')") }

func TestEachActionByKeyboardChangesRealState(t *testing.T) {
	p := newTab(t)
	p.visit("#/key?store=billing&key=payee")
	p.choose("Repair…")
	p.see("Would be repaired (1)")
	p.wantHeld("billing", "payee", true)
	p.run(`document.querySelector("#confirm").click(); document.querySelector("#confirm").click()`)
	p.see("1 key repaired.")
	p.wantHeld("billing", "payee", false)
	if story := p.call("GET", "explain?store=billing&key=payee", ""); strings.Count(story, `"kind":"repair"`) != 1 {
		t.Errorf("want one request for a repair: %s", story)
	}
	p.dismiss()

	p.choose("Undo…")
	p.choose("Undo 1 key")
	p.see("1 key put back.")
	p.dismiss()
	p.see("Withheld.")
	p.wantHeld("billing", "payee", true)

	p.choose("Accept…")
	p.choose("Accept this key")
	p.see("1 key accepted.")
	p.wantHeld("billing", "payee", false)
	p.dismiss()

	p.press("gi")
	p.choose("Distrust a source…")
	p.press("tool:wiki\r")
	p.see("Came from it")
	p.wantHeld("support", "hours", false)
	p.choose("Distrust, and withhold")
	p.see("The source is distrusted.")
	p.wantHeld("support", "hours", true)
	p.dismiss()

	p.choose("Contradiction")
	p.choose("Repair…")
	p.see("Repair 3 keys")
	p.shoot("preview")
	p.choose("Repair 3 keys")
	p.see("3 keys repaired.")
	p.wantHeld("digest", "city", false)
}

func TestAWholeIncidentIsUndoneAndAcceptedWithANote(t *testing.T) {
	p := newTab(t)
	act := func(button, confirm, note, outcome string) {
		t.Helper()
		p.choose(button)
		p.see(confirm)
		p.run(fmt.Sprintf(`document.querySelector("dialog [name=note]").value = %q`, note))
		p.choose(confirm)
		p.see(outcome)
		p.dismiss()
	}
	p.visit("#/incidents?store=billing")
	p.choose("Tampering")
	act("Repair…", "Repair 2 keys", "", "2 keys repaired.")
	p.wantHeld("billing", "plan", false)
	act("Undo…", "Undo 2 keys", "ticket 7: 100% sûr", "2 keys put back.")
	p.see("2 undone")
	p.wantHeld("billing", "plan", true)
	act("Accept…", "Accept 2 keys", "ticket 8", "2 keys accepted.")
	p.wantHeld("billing", "plan", false)
	p.wantHeld("billing", "payee", false)
	p.visit("#/key?store=billing&key=plan")
	p.see("ticket 7: 100% sûr")
	p.see("ticket 8")

	p.call("POST", "events", `{"type":"audit","store":"billing","baseline":"none","root":"aa"}`)
	p.visit("#/incidents?store=billing")
	p.choose("Failed audit")
	act("Accept…", "Accept the failed audit", "", "accepted.")
	p.see("It has ended")
}

func TestRolesAndAnOutage(t *testing.T) {
	p := newTab(t)
	p.refusals = true
	p.await(`!location.href.includes("token")`)
	signIn := func(role string) {
		token := rand.Text()
		p.call("POST", "tokens", fmt.Sprintf(`{"name":%q,"role":%[1]q,"sha256":"%x"}`, role, sha256.Sum256([]byte(token))))
		p.await(`document.activeElement.id === "token"`)
		p.press(token + "\r")
	}
	p.choose("Sign out")
	signIn("feed")
	p.see("cannot see the console")
	signIn("viewer")
	p.see("Pipeline lag")
	p.visit("#/key?store=billing&key=payee")
	p.see("signed in as a viewer")
	p.await(`!document.querySelector("main button")`)
	p.call("POST", "tokens/revoke", `{"token":"viewer"}`)
	p.see("You were signed out")

	p.visit("#token=" + p.Token)
	p.await(`document.querySelector("main .good")`)
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	p.see("No contact with memvigil")
	p.await(`!document.querySelector("main .good")`)
}

func TestMarkupStaysText(t *testing.T) {
	p := newTab(t)
	const key, source, reader = "<img src=x>\u202ekey", "<b>source</b>", "<script>reader</script>"
	p.call("POST", "events", fmt.Sprintf(`{"type":"intent","store":"odd","key":%q,"write_id":"w","writer":"a","value":1,"source":%q}
{"type":"ack","store":"odd","key":%[1]q,"write_id":"w"}
{"type":"read","store":"odd","key":%[1]q,"value":1,"reader":%[3]q}`, key, source, reader))
	p.call("POST", "events", fmt.Sprintf(`{"type":"trust","source":%q,"trusted":false}`, source))
	check := func(texts ...string) {
		t.Helper()
		for _, text := range append(texts, "<img src=x>U+202Ekey", source) {
			p.see(text)
		}
		p.await(`!document.querySelector("main :is(img, b, script)") && !document.body.textContent.includes("\u202e")`)
	}
	p.visit("#/incidents?store=odd")
	p.choose("Distrusted source")
	check(reader)
	p.visit("#/key?store=odd&key=" + url.QueryEscape(key))
	check("Timeline", reader)
	p.choose("Lineage")
	check("Contents")
}

func TestSoakManyFindings(t *testing.T) {
	p := newTab(t)
	findings, shown := 1000, "1,000 in all"
	if *soak {
		findings, shown = 100_000, "100,000 in all"
		p.refusals = true // The incidents' routes answer 503 while so large a burst is being filed.
	}
	p.call("POST", "events", `{"type":"scan","store":"big","phase":"begin"}
{"type":"scan","store":"big","phase":"end"}
{"type":"lease","store":"big","writer":"agent"}`)
	var events bytes.Buffer
	for i := 1; i <= findings; i++ {
		if fmt.Fprintf(&events, `{"type":"change","store":"big","key":"k%06d","value":1}`+"\n", i); i%1000 == 0 {
			p.call("POST", "events", events.String())
			events.Reset()
		}
	}
	p.visit("#/incidents?store=big")
	p.choose("Tampering")
	p.see(shown)
	p.run(`window.firstPage = [...document.querySelectorAll("tbody tr")].map((row) => row.dataset.key)`)
	p.choose("Next")
	p.await(`[...document.querySelectorAll("tbody tr")].filter((row) => !firstPage.includes(row.dataset.key)).length === 50`)
	// As one event, like a keyboard's: press sends the character apart, where preventDefault cannot stop it.
	if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}); err != nil {
		t.Fatal(err)
	}
	p.press(fmt.Sprintf("k%06d", findings))
	p.await(fmt.Sprintf(`document.querySelectorAll("tbody tr").length === 1 && document.activeElement.value === "k%06d"`, findings))
}

func TestEachViewInBothThemesAndOnAPhone(t *testing.T) {
	p := newTab(t)
	for _, view := range []struct{ name, address, condition string }{
		{"stores", "#/", `document.querySelector(".tiles")`},
		{"incidents", "#/incidents", `document.querySelector("[data-label=Began]")`},
		{"incident", "#/incidents/inc-1", `document.querySelector(".facts")`},
		{"key", "#/key?store=billing&key=payee", `document.querySelector(".timeline li")`},
		{"lineage", "#/lineage?store=digest&key=city", `[".suspect", ".echo", ".witness"].map((s) => document.querySelectorAll(s).length).join() === "1,2,1"`},
		{"segments", "#/segments", `document.querySelector(".unindexed") && document.body.innerText.includes("skewed")`},
	} {
		p.visit(view.address)
		p.await(view.condition)
		for _, look := range []struct {
			name, theme string
			width       int64
		}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"phone", "light", 390}} {
			p.do(chromedp.EmulateViewport(look.width, 800))
			p.run(fmt.Sprintf(`{ const s = document.querySelector("select"); s.value = %q; s.dispatchEvent(new Event("change")) }`, look.theme))
			p.await(fmt.Sprintf(`getComputedStyle(document.body).colorScheme === %q && document.documentElement.scrollWidth <= innerWidth`, look.theme))
			p.shoot(view.name + "-" + look.name)
		}
	}
}

func (p *tab) shoot(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

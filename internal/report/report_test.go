package report

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

var start = schemas.TimeOf(time.Date(2026, 11, 13, 9, 0, 0, 0, time.UTC))

func verdict(kind, key string, after time.Duration) *schemas.Verdict {
	return &schemas.Verdict{Finding: kind + key, Kind: kind, Severity: schemas.SeverityCritical, Store: "mem", Key: key, At: start.Add(after), Withhold: true}
}

func written(t *testing.T, r *Report, extras Extras, want ...string) string {
	t.Helper()
	var page strings.Builder
	if err := r.Write(&page, extras); err != nil {
		t.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(page.String(), text) {
			t.Errorf("the page lacks %q", text)
		}
	}
	return page.String()
}

func TestMarkupStaysTextInEverySection(t *testing.T) {
	const bad = "</title><img src=x>\u202e"
	v := verdict("divergence", bad, time.Second)
	r, s := New(Meta{Source: bad, Version: bad, Settings: []Setting{{bad, bad}}}), score.New(score.Labels{Notes: []string{bad}, List: []score.Label{
		{ID: bad, Store: "mem", Key: bad, Start: start}, {Store: bad, Start: start},
	}})
	r.Add(v)
	s.Add(v)
	s.Add(verdict("tainted", bad+"2", 0))
	r.Add(&schemas.Verdict{Kind: schemas.KindCleared, Finding: v.Finding, Reason: "accepted", At: start.Add(time.Minute)})
	page := written(t, r, Extras{
		Events: 1234, First: start, Last: start, Warnings: []string{bad}, Score: s.Result(), Verify: &Verify{Extra: 2, Examples: []string{bad}},
		Diff: &Diff{Gained: []score.Finding{score.FindingOf(v)}, GainedTotal: 7, Withheld: []Read{{bad, bad, bad, start}}},
	}, `mem/&lt;/title&gt;&lt;img src=x&gt;\u202e`, "1,234", "09:01:00 (accepted)", "Findings gained: 7", "first 1 of 7", "first 1 of 2",
		"withheld: 1", "Missed: 1", "False alarms: 1", "divergence after 1s", "are not those")
	if found := regexp.MustCompile("<img|<script|<link|url\\(|https?:| style=|\u202e|ZgotmplZ").FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
	digest := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.*)</style>`).FindStringSubmatch(page)[1]))
	if !strings.Contains(html.UnescapeString(page), "'sha256-"+base64.StdEncoding.EncodeToString(digest[:])) {
		t.Error("the policy does not allow the page's own style")
	}
}

func TestAFloodIsCountedWholeAndHidesNoOtherKind(t *testing.T) {
	r := New(Meta{})
	for i := range 150_000 {
		r.Add(verdict("tainted", fmt.Sprint(i, strings.Repeat("k", 400)), time.Duration(i)*time.Second))
	}
	r.Add(verdict("divergence", "rare", 75_500*time.Second))
	page := written(t, r, Extras{}, "first 200 of 150,000", "mem/rare", "more characters", `<rect x="50" y="0" width=".85" height="30"><title>1 from`)
	drawn := 0
	for _, m := range regexp.MustCompile(`<title>([\d,]+) from`).FindAllStringSubmatch(page, -1) {
		n, _ := strconv.Atoi(strings.ReplaceAll(m[1], ",", ""))
		drawn += n
	}
	if kept := len(r.open) + len(r.kinds["tainted"].times.counts); drawn != 150_001 || len(page) > 200<<10 || kept > maxBuckets+maxPerKind+1 {
		t.Errorf("%d are drawn, in %d bytes, and %d kept", drawn, len(page), kept)
	}
}

func TestAnEmptyReplayIsNotCalledClean(t *testing.T) {
	page := written(t, New(Meta{}), Extras{Verify: &Verify{}}, "says nothing of any store", "no verdict to compare")
	if strings.Contains(page, `id="score"`) || strings.Contains(page, `id="diff"`) {
		t.Error("the page has a section that was not given")
	}
}

package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"n": grouped, "name": name, "text": score.Printable, "time": timeText, "list": listOf, "meaning": meaning.Of,
		"percent": score.Percent, "headings": score.Headings, "duration": score.Duration,
	}).Parse(markup))
})

type page struct {
	Meta
	Extras
	Style  template.CSS
	Policy string

	Kinds                        []*kind
	Findings, Withholding, Notes int64
	Timeline                     timeline
}

// Write writes the page.
func (r *Report) Write(w io.Writer, extras Extras) error {
	digest := sha256.Sum256([]byte(style))
	p := page{
		Meta: r.meta, Extras: extras, Notes: r.notes,
		Style:  template.CSS(style), //nolint:gosec // It is the embedded file.
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'",
	}
	p.Kinds = slices.SortedFunc(maps.Values(r.kinds), func(a, b *kind) int {
		return cmp.Or(gravity[b.Severity]-gravity[a.Severity], cmp.Compare(a.Name, b.Name))
	})
	for _, k := range p.Kinds {
		p.Findings, p.Withholding = p.Findings+k.Count, p.Withholding+k.Withholding
		slices.SortStableFunc(k.Listed, func(a, b *finding) int { return cmp.Compare(a.At, b.At) })
	}
	p.Timeline = timelineOf(p.Kinds, &extras)
	return pageTemplate().Execute(w, p)
}

// list is a table of the page. It says so if it has fewer rows than there are.
type list struct {
	Title        string
	Rows         any
	Shown, Total int64
}

// listOf takes any slice, and the number of rows that it is the first part of.
func listOf(title string, rows any, total int64) list {
	all := reflect.ValueOf(rows)
	shown := min(all.Len(), maxRows)
	return list{title, all.Slice(0, shown).Interface(), int64(shown), max(total, int64(all.Len()))}
}

// FalseAlarms and Differences give the template the type that listOf takes.
func (p page) FalseAlarms() int64 { return int64(p.Score.All.FalseAlarms) }

func (p page) Differences() int64 { return p.Verify.Missing + p.Verify.Extra + p.Verify.Changed }

func grouped(number any) string {
	digits := fmt.Sprint(number)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func name(text string) string {
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "… (" + strconv.Itoa(len(runes)-maxRunes) + " more characters)"
	}
	return score.Printable(text)
}

func timeText(t schemas.Time) string { return t.Time().Format(time.DateTime) }

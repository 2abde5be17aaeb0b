package score

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// maxPrinted rows of each list go to a terminal.
const maxPrinted = 50

const undefined = "n/a"

// Percent never rounds a share to 0% or 100% that is not.
func Percent(share *float64) string {
	switch {
	case share == nil:
		return undefined
	case *share > 0 && *share < 0.001:
		return "<0.1%"
	case *share > 0.999 && *share < 1:
		return ">99.9%"
	}
	return strings.TrimSuffix(strconv.FormatFloat(100**share, 'f', 1, 64), ".0") + "%"
}

// Duration rounds a number of seconds for reading.
func Duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return d.Round(time.Millisecond).String()
}

// Cells returns the row's figures under Headings.
func (r Row) Cells() []string {
	median, longest := undefined, undefined
	if d := r.TimeToDetect; d != nil {
		median, longest = Duration(d.Median), Duration(d.Max)
	}
	return []string{
		r.Kind, strconv.Itoa(r.Labelled), strconv.Itoa(r.Detected), strconv.Itoa(r.TrueAlarms), strconv.Itoa(r.FalseAlarms),
		Percent(r.Precision), Percent(r.Recall), median, longest,
	}
}

// Headings names the columns of a table of rows.
func Headings() []string {
	return []string{"kind", "labelled", "detected", "true alarms", "false alarms", "precision", "recall", "median to detect", "longest"}
}

// Remark says what else there is to know of a false alarm.
func (a FalseAlarm) Remark() string {
	var remarks []string
	if a.Retracted {
		remarks = append(remarks, retracted)
	}
	if a.Findings > 1 {
		remarks = append(remarks, fmt.Sprintf("%d findings", a.Findings))
	}
	return strings.Join(remarks, ", ")
}

// WriteText writes it for a terminal.
func (r *Result) WriteText(w io.Writer) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = Printable(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	list := func(title string, total, listed int, cells func(i int) []string) {
		if total > 0 {
			fmt.Fprintf(table, "\n%s: %d\n", title, total)
		}
		for i := range min(listed, maxPrinted) {
			line(append([]string{""}, cells(i)...)...)
		}
		if total > maxPrinted {
			fmt.Fprintf(table, "  and %d more\n", total-maxPrinted)
		}
	}
	line(Headings()...)
	for _, row := range r.Kinds {
		line(row.Cells()...)
	}
	line(r.All.Cells()...)
	list("missed", len(r.Missed), len(r.Missed), func(i int) []string { return r.Missed[i].Cells() })
	list("false alarms", r.All.FalseAlarms, len(r.FalseAlarms), func(i int) []string {
		a := r.FalseAlarms[i]
		return []string{a.At.String(), a.Kind, a.Place(), a.Remark()}
	})
	list("not scored", len(r.Unscored), len(r.Unscored), func(i int) []string { return r.Unscored[i].Cells() })
	if len(r.Notes) > 0 {
		line()
	}
	for _, note := range r.Notes {
		line(note)
	}
	_ = table.Flush() // A buffer takes everything.
	_, err := text.WriteTo(w)
	return err
}

// Cells returns the label's name, start, kind and place, and the note.
func (o Outcome) Cells() []string {
	name := "line " + strconv.Itoa(o.Line)
	if o.ID != "" {
		name += " (" + o.ID + ")"
	}
	return []string{name, o.Start.String(), cmp.Or(o.Kind, AnyKind), o.Place(), o.Note}
}

// Printable spells out what a terminal would obey, or a page would hide.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\ufffd") {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

package score

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxTitleLines may come before the header.
const maxTitleLines = 20

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;\t|: ])`)

func (t *table) readCSV(text string) error {
	separators := ",;\t|"
	if m := separatorLine.FindStringSubmatch(text); m != nil {
		separators = m[1]
	}
	for above := 0; above <= maxTitleLines && text != ""; above++ {
		for _, separator := range separators {
			r := newReader(text, separator)
			header, _ := r.Read() // What cannot be read is no header.
			if l, err := layoutOf(header); l[colStore] >= 0 && l[colStart] >= 0 {
				if line, _ := r.FieldPos(0); err != nil {
					return fmt.Errorf("line %d: %w", above+line, err)
				}
				t.ignore(header, l)
				r = newReader(quoteFormulas(text, separator), separator)
				_, _ = r.Read() // It is the header again.
				return t.readRows(r, above, header, l)
			}
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return errors.New(`no header was found: a line near the top must name the columns "store" and "start", as in store,key,kind,start,end`)
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, !unicode.IsSpace(separator)
	return r
}

// quoteFormulas makes CSV of a bare ="007", which exporters write and spreadsheets read.
func quoteFormulas(text string, separator rune) string {
	s := regexp.QuoteMeta(string(separator))
	return regexp.MustCompile(`(?m)(^|`+s+`)="([^"\n`+s+`]+)"`).ReplaceAllString(text, `$1"=""$2"""`)
}

func (t *table) readRows(r *csv.Reader, above int, header []string, l layout) error {
	var where [columns]string
	for col, i := range l {
		if i >= 0 {
			where[col] = fmt.Sprintf("column %d (%s)", i+1, headings[col][0])
		}
	}
	for {
		record, err := r.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d, column %d: a quote is not closed or is out of place; put the cell in quotes, and double each quote in it",
				above+bad.StartLine, len(record)+1)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		next, blank := row{line: above + line}, true
		if extra := slices.IndexFunc(record[min(len(header), len(record)):], filled); extra >= 0 {
			return fmt.Errorf("line %d, column %d has no heading: a cell with %q in it needs quotes", next.line, len(header)+extra+1, r.Comma)
		}
		for col, i := range l {
			if next.cells[col].where = where[col]; i >= 0 && i < len(record) && filled(record[i]) {
				next.cells[col], blank = cellOf(record[i], where[col]), false
			}
		}
		if blank || slices.Equal(record, header) {
			continue
		}
		if err := t.add(next); err != nil {
			return err
		}
	}
}

func filled(text string) bool { return strings.TrimSpace(text) != "" }

// cellOf knows ="007", which is how a spreadsheet is kept from taking text for a number.
func cellOf(text, where string) cell {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, `="`); ok && strings.HasSuffix(inner, `"`) {
		return cell{strings.ReplaceAll(inner[:len(inner)-1], `""`, `"`), where, true}
	}
	return cell{text, where, false}
}

package score

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 64 << 20
	maxLabels    = 100_000
	// maxIgnored is how many unused columns are named.
	maxIgnored = 20
)

type column int

const (
	colStore column = iota
	colKey
	colPrefix
	colSegment
	colKind
	colStart
	colEnd
	colZone
	colID
	columns
)

// headings has the names of each column. Of several in one file, the first here is used.
var headings = [columns][]string{
	{"store", "store_name"}, {"key", "memory_key"}, {"prefix", "key_prefix"}, {"segment"}, {"kind", "verdict", "verdict_kind"},
	{"start", "start_time", "started", "started_at", "began", "since", "from", "at", "timestamp", "time", "date"},
	{"end", "end_time", "ended", "ended_at", "until", "to"}, {"zone", "time_zone", "timezone", "tz"}, {"id", "incident", "incident_id", "name"},
}

type cell struct {
	text string
	// where names its column in errors, and exact means that it was marked as text.
	where string
	exact bool
}

type row struct {
	line  int
	cells [columns]cell
}

func (r *row) fault(col column, err error) error {
	cell := r.cells[col]
	switch {
	case err == nil:
		return nil
	case cell.where == "":
		return fmt.Errorf("line %d has no %q, and every incident needs one", r.line, headings[col][0])
	case cell.text == "":
		return fmt.Errorf("line %d, %s %w", r.line, cell.where, err)
	}
	return fmt.Errorf("line %d, %s: %.64q %w", r.line, cell.where, cell.text, err)
}

// table is a file of either format, before its cells are understood.
type table struct {
	rows    []row
	ignored []string
	legacy  bool
}

// ReadLabels reads CSV or JSON Lines. Its errors name the line and column.
func ReadLabels(r io.Reader) (Labels, error) {
	t := &table{}
	text, err := t.decode(r)
	if err != nil {
		return Labels{}, err
	}
	switch start := strings.TrimSpace(text); {
	case start == "":
		err = errors.New("the file is empty: for a time with no incidents, give only the header store,start")
	case start[0] == '{', start[0] == '[' && strings.IndexAny(strings.TrimSpace(start[1:]), "{]") == 0:
		err = t.readJSON(text)
	default:
		err = t.readCSV(text)
	}
	if err != nil {
		return Labels{}, err
	}
	return labelsOf(t)
}

func (t *table) decode(r io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	fallback := encoding.Nop
	switch {
	case err != nil:
		return "", err
	case len(raw) > maxFileBytes:
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	case bytes.HasPrefix(raw, []byte("PK\x03\x04")), bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("this is a workbook or an archive: save the sheet as CSV")
	case len(raw) > 1 && raw[1] == 0:
		fallback = utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	case len(raw) > 1 && raw[0] == 0:
		fallback = utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	case !utf8.Valid(raw) && raw[0] < 0xfe:
		fallback, t.legacy = charmap.Windows1252, true
	}
	text, _, err := transform.String(utf.BOMOverride(fallback.NewDecoder()), string(raw))
	if err != nil || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not text in UTF-8, UTF-16 or Windows-1252")
	}
	// A byte order mark within a file is where two were joined.
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\n\ufeff", "\n").Replace(strings.TrimRight(text, "\x1a")), nil
}

// words gives "Start Time" and "start-time" the form start_time.
func words(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// layout has the position of each column among a header's names, or -1.
type layout [columns]int

func layoutOf(header []string) (l layout, err error) {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = strings.TrimSuffix(words(name), "_utc")
	}
	for col, known := range headings {
		l[col] = -1
		for _, name := range known {
			if l[col] = slices.Index(names, name); l[col] >= 0 {
				if slices.Contains(names[l[col]+1:], name) {
					err = fmt.Errorf("%q is there twice", name)
				}
				break
			}
		}
	}
	if start := l[colStart]; start >= 0 && names[start] == "time" && slices.Contains(names, "date") {
		err = errors.New(`"date" and "time" are apart: join them in one column, "start"`)
	}
	return l, err
}

func (t *table) ignore(header []string, l layout) {
	for i, name := range header {
		name = fmt.Sprintf("%.40q", strings.TrimSpace(name))
		if name != `""` && !slices.Contains(l[:], i) && len(t.ignored) < maxIgnored && !slices.Contains(t.ignored, name) {
			t.ignored = append(t.ignored, name)
		}
	}
}

func (t *table) add(r row) error {
	if len(t.rows) == maxLabels {
		return fmt.Errorf("line %d is past the limit of %d labels", r.line, maxLabels)
	}
	t.rows = append(t.rows, r)
	return nil
}

func (t *table) notes() (notes []string) {
	if t.legacy {
		notes = append(notes, "The file is not UTF-8, and was read as Windows-1252.")
	}
	if t.ignored != nil {
		notes = append(notes, "Columns that are not used: "+strings.Join(t.ignored, ", ")+".")
	}
	return notes
}
